"""The impression types that ISO 19794 and ANSI/NIST-ITL share: how a print was taken."""

NAMED = {"live-plain": 0, "live-rolled": 1, "inked-plain": 2, "inked-rolled": 3, "swipe": 8}
UNKNOWN = 29
_LATENT = (4, 5, 6, 7)
_CONTACTLESS = 24
_OLDER = {9: _CONTACTLESS, 20: 0, 21: 1, 22: 0, 23: 1, 25: 1, 26: _CONTACTLESS, 27: 1, 41: _CONTACTLESS, 42: 1}
"""Codes that only some standards have, with the nearest that all the records written here do."""


def for_record(impression: int, *, short: bool) -> int:
    """The nearest code that a minutiae record allows. The `short` codes of 2004 and 2005 lack one for unknown."""
    code = _OLDER.get(impression, impression)
    if code in NAMED.values() or code in _LATENT:
        return code
    return NAMED["live-plain"] if short else code if code == _CONTACTLESS else UNKNOWN
