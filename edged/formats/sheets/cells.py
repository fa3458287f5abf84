"""What a sheet's cells may hold. Each reader raises ValueError or KeyError for anything else."""

import re
from collections.abc import Callable
from typing import Any

from edged.api.names import tidied
from edged.api.wire import LEAST_DPI, MOST_DPI
from edged.formats.export.spreadsheet import unescape
from edged.formats.standards.positions import FINGERS

_PATTERNS = {"A": "arch", "L": "left loop", "R": "right loop", "T": "tented arch", "W": "whorl"}
_POSITIONS = {**dict(enumerate(FINGERS)), 13: "right slap", 14: "left slap", 15: "both thumbs"}
_ANSWERS = dict.fromkeys(("true", "yes", "y", "1", "x"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
STATUSES = {
    **dict.fromkeys(("active", "enabled", "employed"), False),
    **dict.fromkeys(("suspended", "inactive", "disabled", "blocked", "terminated", "resigned"), True),
}
"""Whether each word for a status means a suspension."""
_KEPT_AS_TEXT = re.compile(r"""="([^"]*)"|'([^\s']*\d[^\s']*(?: [\d:.,;/ +-]+)?)'?""")
_NOTHING = re.compile(r"[-?]+|n/a|none|null", re.IGNORECASE)


def unwrapped(cell: str) -> str:
    """A cell without what kept a spreadsheet from changing it: `="0042"` and `'0042` are 0042, but `'t Hart` stays."""
    text = cell.strip()
    if (plain := unescape(text)) != text:
        return plain
    found = _KEPT_AS_TEXT.fullmatch(text)
    return (found[1] or found[2] or "").strip() if found else text


def _one_line(text: str) -> str:
    if "\n" in text or "\0" in text:
        raise ValueError
    return text


def _subject(text: str) -> str:
    if _NOTHING.fullmatch(text) and text != "Null":  # many people would share it, but Null is a surname
        raise ValueError
    return tidied(_one_line(text))


def _dpi(text: str) -> float:
    """A decimal comma is read. Three digits after a mark are not, as `1,000` could be one or a thousand."""
    number = re.sub(r"\s|[dp]pi$", "", text.casefold()).replace(",", ".")
    if re.search(r"\.\d{3}$", number) or not LEAST_DPI <= float(number) <= MOST_DPI:
        raise ValueError
    return float(number)


def _whole(text: str) -> int:
    return int(re.sub(r"[.,]0{1,2}$", "", text))


def _finger(text: str) -> int:
    name = re.sub(r"[\s_-]+", " ", text).casefold()
    for position, finger in _POSITIONS.items():
        if name in (finger, finger.removesuffix(" finger")):
            return position
    if _whole(text) not in _POSITIONS:
        raise ValueError
    return _whole(text)


def _pattern(text: str) -> str:
    letters = {name: letter for letter, word in _PATTERNS.items() for name in (word, letter.lower())}
    return letters[text.casefold()]


def _yes(text: str) -> bool:
    return _ANSWERS[text.casefold()]


def _suspended(text: str) -> bool:
    return STATUSES[text.casefold()] if text.casefold() in STATUSES else _yes(text)


def _active(text: str) -> bool:
    return not STATUSES[text.casefold()] if text.casefold() in STATUSES else _yes(text)


def _cards(text: str) -> list[str]:
    """Door systems write 0 for no card. With a comma, `12,345` could be one card or two."""
    if re.search(r"\d,\d|\d\.0$", text):
        raise ValueError
    return [card for card in _names(text) if card.strip("0")]


def _names(text: str) -> list[str]:
    return [] if _NOTHING.fullmatch(text) else groups(text)


def groups(text: str) -> list[str]:
    return sorted({tidied(group) for group in re.split(r"[,;|\n]", text)} - {""})


def detail(text: str) -> tuple[str, str]:
    """`badge=B-7`."""
    name, value = map(tidied, text.split("=", 1))
    if not name:
        raise ValueError
    return name, value


def _details(text: str) -> dict[str, str]:
    return dict(detail(pair) for pair in re.split(r"[;\n]", text) if pair.strip())


Cell = tuple[Callable[[str], Any], str]
"""A column's reader, and what its cells must be."""

SUBJECT_CELL: Cell = (_subject, "a name, on one line: look for a stray quotation mark")
PRINT_CELLS: dict[str, Cell] = {
    "path": (_one_line, "one line: look for a stray quotation mark"),
    "dpi": (_dpi, f"a number from {LEAST_DPI} to {MOST_DPI}, with no thousands separator"),
    "finger": (_finger, 'a position from 0 to 10, a slap from 13 to 15, or a name such as "right index"'),
    "width": (_whole, "a whole number"),
    "height": (_whole, "a whole number"),
    "mirrored": (_yes, "true or false"),
    "pattern": (_pattern, "A, L, R, T or W"),
}
RECORD_CELLS: dict[str, Cell] = {
    "groups": (_names, "names with semicolons between them"),
    "cards": (_cards, "numbers with no decimals or thousands separator, and semicolons between them"),
    "details": (_details, 'pairs such as "badge=B-7; floor=2"'),
    "suspended": (_suspended, "yes or no, or a word such as active or inactive"),
    "active": (_active, "yes or no, or a word such as active or inactive"),
}
