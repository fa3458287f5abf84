"""How a record differs from what it was, and from what a file says, for programs and in words. Imports nothing heavy.

Records are as the protocol has them.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self

from edged.formats.sheets.dates import RECORD_DATES, spelled
from edged.formats.standards.positions import FINGERS

_FIELDS = ("subject", "groups", "cards", "suspended", *RECORD_DATES, "duress_finger", "prints")
_ROUNDING = timedelta(microseconds=100)
"""Difference below which two times are the same. A stored time is a float, which moves a distant one by less."""


@dataclass(frozen=True)
class Differences:
    subject: str
    changed: dict[str, list[Any]]
    """Each field's old and new value."""
    kept: dict[str, list[Any]]
    """Each field's value here, and in the file."""

    @classmethod
    def of(cls, before: Mapping[str, Any], after: Mapping[str, Any], stated: Mapping[str, Any]) -> Self:
        """`stated` has the fields that the file sets."""
        old, new, said = map(_flat, (before, after, stated))
        changed = {name: [old.get(name), new.get(name)] for name in old | new if _differ(name, old, new)}
        kept = {name: [new.get(name), said[name]] for name in said if _differ(name, new, said)}
        for told, one, other in ((changed, before, after), (kept, after, stated)):
            if "pin_mark" in other and (first := one.get("pin_mark")) != (second := other["pin_mark"]):
                told["pin"] = [first and "set", second and ("another" if first else "set")]
        return cls(after["subject"], changed, kept)

    def __bool__(self) -> bool:
        return bool(self.changed or self.kept)

    @property
    def withheld(self) -> list[str]:
        """The kept fields in which the file allows more than the record does."""
        return [name for name, (here, said) in self.kept.items() if _allows_more(name, said, here)]

    def sentences(self, source: str, dry_run: bool = False) -> Iterator[str]:
        """`source` names the file, as "the sheet" does."""
        changed, kept, now = ("Would change", "Would keep", "then") if dry_run else ("Changed", "Kept", "now")
        for name, (old, new) in self.changed.items():
            if name == "prints":
                yield f"{changed} prints: {len(set(new) - set(old))} added, {len(set(old) - set(new))} removed."
            else:
                yield f"{changed} {_label(name)}: {_told(name, old)}, {now} {_told(name, new)}."
        for name, (here, said) in self.kept.items():
            if name == "prints":
                own, others = len(set(here) - set(said)), len(set(said) - set(here))
                yield f"{kept} prints: {own} that {source} lacks, and without {others} that it has."
            else:
                yield f"{kept} {_label(name)}: {_told(name, here)}, though {source} has {_told(name, said)}."


def _flat(record: Mapping[str, Any]) -> dict[str, Any]:
    """The record with each detail as a field of its own, and prints as their digests."""
    flat = {name: record[name] for name in _FIELDS if name in record}
    for name in flat.keys() & {"groups", "cards", "prints"}:
        flat[name] = sorted(each["digest"] if name == "prints" else each for each in flat[name] or ())
    return flat | {f"detail: {name.casefold()}": value or None for name, value in (record.get("details") or {}).items()}


def _differ(name: str, one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    first, second = one.get(name), other.get(name)
    if name in RECORD_DATES and first and second:
        return abs(datetime.fromisoformat(first) - datetime.fromisoformat(second)) > _ROUNDING
    return bool(first != second)


def _allows_more(name: str, value: Any, other: Any) -> bool:
    if name in ("groups", "cards", "prints"):
        return not set(value) <= set(other)
    if name in RECORD_DATES:
        if not (value and other):
            return not value
        return (datetime.fromisoformat(value) > datetime.fromisoformat(other)) == RECORD_DATES[name]
    return bool(value) if name == "pin" else name == "suspended" and not value


def _label(name: str) -> str:
    return {"subject": "name", "pin": "PIN"}.get(name, name.replace("_", " ") if name in _FIELDS else name)


def _told(name: str, value: Any) -> str:
    if name == "suspended":
        return "yes" if value else "no"
    if name == "duress_finger" and value:
        return FINGERS[int(value)]
    if name in RECORD_DATES:
        return spelled(value, end=RECORD_DATES[name]) if value else "never"
    return ("; ".join(value) if name in ("groups", "cards") else value) or "none"
