"""One spelling for what a reader takes for one name."""

import unicodedata
from collections.abc import Collection, Iterable

from edged.api.errors import BadRequestError

_UNSEEN = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
"""What copying from a page or a spreadsheet leaves in a name. Joiners are not among them: scripts spell with them."""


def tidied(name: str) -> str:
    """The name without the spaces and invisible marks that would make two names of what a reader takes for one."""
    return unicodedata.normalize("NFC", " ".join(name.translate(_UNSEEN).split()))


def spelling_key(group: str) -> str:
    """What is left of a group's name without case, spaces and punctuation. A name of nothing else stays as it is."""
    folded = unicodedata.normalize("NFKC", group).casefold()
    return "".join(letter for letter in folded if unicodedata.category(letter)[0] not in "PZ") or folded


def require_own_spelling(groups: Iterable[str], in_use: Collection[str]) -> None:
    """Raises for a new group that a reader would take for one in use, or for another of the new ones."""
    spellings = {spelling_key(group): group for group in sorted(in_use)}
    for group in sorted(set(groups).difference(in_use)):
        if (other := spellings.setdefault(spelling_key(group), group)) != group:
            message = f"The group {group!r} differs from {other!r} only by case or punctuation. Use one spelling."
            raise BadRequestError(message, reason="similar_group", group=other)
