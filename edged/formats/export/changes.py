"""What an event or a merge changed, in words, for the command line, the console and CSV files."""

from collections.abc import Mapping
from typing import Any

from edged.formats.sheets.dates import RECORD_DATES, spelled
from edged.formats.standards.positions import FINGERS

_UNSET = {"hours": "always", **dict.fromkeys(RECORD_DATES, "never")}


def changes_in_words(changes: Mapping[str, Any]) -> str:
    """Such as `suspended: no → yes; cards`."""
    told = (
        f"{_label(name)}: {' → '.join(_value(name, side) for side in sides)}" if sides else _label(name)
        for name, sides in changes.items()
    )
    return "; ".join(told)


def dropped_in_words(dropped: Mapping[str, Any]) -> str:
    fields = [
        f"{_label(name)}: {_value(name, value)}"
        for name, value in dropped.items()
        if name not in ("details", "has_pin")
    ]
    details = [f"{name}: {value}" for name, value in dropped.get("details", {}).items()]
    return "; ".join([*details, *fields, *["their PIN"] * ("has_pin" in dropped)])


def _label(name: str) -> str:
    return "PIN" if name == "pin" else name.replace("_", " ")


def _value(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not value:
        return _UNSET.get(name, "none")
    if name in RECORD_DATES:
        return spelled(value, end=RECORD_DATES[name])
    return FINGERS[value] if name == "duress_finger" else ", ".join(value) if name == "groups" else str(value)
