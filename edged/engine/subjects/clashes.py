"""What a record may not share with others: a card, and a group's name in another spelling."""

from collections.abc import Iterable

from edged.api.errors import DuplicateError
from edged.api.names import require_own_spelling
from edged.engine.shared import Shared
from edged.engine.subjects.confinement import covers
from edged.engine.subjects.fields import BLANK
from edged.gallery.change import Change
from edged.gallery.record import Record


def require_no_clash(change: Change, shared: Shared, groups: frozenset[str] | None) -> None:
    """Raises if a record gains somebody else's card, or a group's look-alike. `groups` are the caller's."""
    changed = {*change.gone, *(record.id for record in change.records)}
    for record in change.records:
        before = shared.gallery.record(record.id) or BLANK
        require_spelt_alike({*record.groups} - {*before.groups}, shared)
        for card in sorted({*record.cards} - {*before.cards}):
            for holder in shared.gallery.card_holders(card):
                if holder.id not in changed:
                    raise _card_taken(card, holder if covers(groups, holder) else None)


def require_spelt_alike(groups: Iterable[str], shared: Shared) -> None:
    """Raises for a group that is new, and differs from one in use only by case or punctuation."""
    if new := [group for group in groups if not shared.gallery.snapshot.has_group(group)]:
        require_own_spelling(new, shared.groups_in_use())


def _card_taken(card: str, holder: Record | None) -> DuplicateError:
    if holder is None:
        message = f"The card {card!r} is held in another group. An operator can see by whom."
        return DuplicateError(message, reason="card")
    return DuplicateError(f"The card {card!r} is held by {holder.name!r}.", reason="card", subject=holder.name)
