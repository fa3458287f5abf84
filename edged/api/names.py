"""One spelling for what a reader takes for one name."""

import unicodedata

_UNSEEN = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
"""What copying from a page or a spreadsheet leaves in a name. Joiners are not among them: scripts spell with them."""


def tidied(name: str) -> str:
    """The name without the spaces and invisible marks that would make two names of what a reader takes for one."""
    return unicodedata.normalize("NFC", " ".join(name.translate(_UNSEEN).split()))
