"""What was withdrawn from a subject, so that no old sheet, backup or other gallery gives it back. These are pure rules.

A history holds short hashes, and no name, group, card, detail or print.
"""

import hashlib
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from edged.api.names import tidied
from edged.gallery.record import Record, folded

LIMITS = ("suspended", "valid_from", "valid_until", "erase_at")
"""The fields beside `groups` that keep a person out."""
GRANTS = ("groups", "cards")
"""The fields that list what lets a person in. Each entry is given and withdrawn by itself."""
_VALIDITY = ("valid_from", "valid_until")
COMMIT_SECONDS = 60.0
"""The longest from a record's `changed_at` to the event of that change."""


@dataclass(frozen=True)
class History:
    gone: bool = False
    """The subject was removed, or merged `into` another."""
    into: int | None = None
    absorbed: frozenset[int] = frozenset()
    """The ids of those who were merged into the subject."""
    given_up: frozenset[bytes] = frozenset()
    """The `name_hash` of each name that they had, and the `print_hash` of each print."""
    withdrawn: frozenset[bytes] = frozenset()
    """The `grant_hash` of each group, card and PIN that they have lost, and the `limit_hash` of each narrowed limit."""
    name: bytes = b""
    """The `name_hash` of their present name, once anything is withdrawn. It outlasts a record that a restore loses."""
    namesake: bool = False
    """Their name was somebody else's before, whom a sheet's row may still mean."""
    unknown: bool = False
    """The record was changed before histories were kept, so anything may have been withdrawn."""
    read: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For each source, such as sheets, the hashes of what it said when it was last read."""

    def joined(self, other: "History") -> "History":
        """With all that the other has withdrawn too."""
        return replace(
            self,
            absorbed=self.absorbed | other.absorbed,
            given_up=self.given_up | other.given_up,
            withdrawn=self.withdrawn | other.withdrawn,
            name=self.name or other.name,
            namesake=self.namesake or other.namesake,
            unknown=self.unknown or other.unknown,
        )


@dataclass(frozen=True)
class Journalled:
    """What a journal knows of subjects, by id."""

    departures: Mapping[int, int | None] = field(default_factory=dict)
    """Those who were removed, and whom each merged one went on as."""
    changes: Mapping[int, Sequence[tuple[float, bool]]] = field(default_factory=dict)
    """The time of each one's changes, in order, and whether the change may have withdrawn something."""
    hours: Mapping[str, tuple[str | None, str | None]] = field(default_factory=dict)
    """The hours and the country that each group was last given."""

    def changed_since(self, saved: Record, now: int) -> bool:
        """Whether something may have been withdrawn since the record was saved, also under the id `now`."""
        own = [change for change in self.changes.get(saved.id, ()) if change[0] >= saved.changed_at]
        if own and own[0][0] < saved.changed_at + COMMIT_SECONDS:
            del own[0]  # the change that made the saved record
        merged = self.changes.get(now, ()) if now != saved.id else ()
        return any(withdraws for time, withdraws in (*own, *merged) if time >= saved.changed_at)


def hashed(*parts: object) -> bytes:
    return hashlib.blake2b(repr(parts).encode(errors="backslashreplace"), digest_size=8).digest()


def name_hash(name: str) -> bytes:
    """Whatever its case, accents and spaces, which a sheet may have changed."""
    return hashed("name", b"".join(folded(tidied(name)).split()))


def print_hash(digest: str) -> bytes:
    return hashed("print", digest)


def grant_hash(name: str, value: str | bytes) -> bytes:
    """Of an entry of one of GRANTS, or of a `pin_hash`."""
    return hashed(name.removesuffix("s"), value)


def group_hash(group: str) -> bytes:
    return grant_hash("groups", group)


def _grant_hashes(record: Record) -> set[bytes]:
    pins = [grant_hash("pin_hash", record.pin_hash)] if record.pin_hash else []
    return {grant_hash(name, value) for name in GRANTS for value in getattr(record, name)}.union(pins)


def limit_hash(name: str, how: Literal["narrowed", "set", "cleared", "left"] = "narrowed") -> bytes:
    """A date that a file has only `set` may be moved by one, but not cleared.

    `cleared` says that the limit was once lifted, and `left` that the subject was removed with a date cut short.
    """
    return hashed("limit", name, how)


def date_hash(name: str, seconds: float | None) -> bytes:
    return hashed("date", name, seconds and round(seconds))


def postponed_hash(erase_at: float | None) -> bytes:
    """Of a date of erasure that was put off. Erasure cannot be undone, so no old file may set that date again."""
    return hashed("postponed", erase_at)


def widens(name: str, old: Any, new: Any) -> bool:
    """Whether the new value of one of LIMITS lets somebody in whom the old one keeps out."""
    if name == "suspended":
        return bool(old and not new)
    if name == "valid_from":
        return old is not None and (-math.inf if new is None else new) < old
    return old is not None and (math.inf if new is None else new) > old


def after_edit(history: History, old: Record, new: Record, *, from_file: bool) -> History:
    """A file that gives somebody their first date may later move it, as when a contract is renewed."""
    withdrawn = {*history.withdrawn, *_grant_hashes(old)} - _grant_hashes(new)
    for name in LIMITS[1:]:
        before, after = getattr(old, name), getattr(new, name)
        if widens(name, after, before):
            is_first = from_file and before is None and limit_hash(name, "cleared") not in withdrawn
            withdrawn.add(limit_hash(name, "set" if is_first else "narrowed"))
        elif widens(name, before, after):
            withdrawn.discard(limit_hash(name))
            withdrawn.update([limit_hash(name, "cleared")] * (after is None))
            withdrawn.update([postponed_hash(before)] * (name == "erase_at"))
    withdrawn = withdrawn | {limit_hash("suspended")} if new.suspended else withdrawn - {limit_hash("suspended")}
    withdrawn.update([limit_hash("suspended", "cleared")] * (old.suspended and not new.suspended))
    given_up = (history.given_up | {name_hash(old.name)}) - {name_hash(new.name)}
    name_now = name_hash(new.name) if withdrawn - {limit_hash(name, "cleared") for name in LIMITS} else b""
    return replace(history, given_up=given_up, withdrawn=frozenset(withdrawn), name=name_now)


def after_prints(history: History, removed: Collection[str], added: Collection[str]) -> History:
    """Both are digests."""
    return replace(
        history, given_up=history.given_up.union(map(print_hash, removed)).difference(map(print_hash, added))
    )


def after_leaving(history: History, record: Record, into: int | None) -> History:
    """The hash of a date that was cut short is kept, to tell whether a file that brings them back has it too."""
    withdrawn = {*history.withdrawn, *[limit_hash("suspended")] * record.suspended}
    for name in _VALIDITY if into is None else ():
        was_cut = history.unknown or not history.withdrawn.isdisjoint([limit_hash(name), limit_hash(name, "set")])
        if was_cut and (date := getattr(record, name)) is not None:
            withdrawn |= {limit_hash(name, "left"), date_hash(name, date)}
    given_up = history.given_up | {name_hash(record.name)}
    return replace(history, gone=True, into=into, given_up=given_up, withdrawn=frozenset(withdrawn), read={})


def after_absorbing(history: History, staying: Record, leaving: int, theirs: History) -> History:
    """The dates of the subject who stays stand, whatever the source of the other says later."""
    dates = {limit_hash(name) for name in LIMITS[1:] if getattr(staying, name) is not None}
    both = history.joined(replace(theirs, absorbed=theirs.absorbed | {leaving}, withdrawn=theirs.withdrawn | dates))
    return replace(both, namesake=history.namesake, read={**theirs.read, **history.read})


def returning(record: Record, withdrawn: Collection[bytes]) -> Record:
    """A removed person's record as a file has it, less what had been withdrawn from them before their removal.

    A date that was cut short cannot be read back, so unless the file has it too they come back suspended.
    So they do if none of the file's groups is left, since in no group they would have no hours.
    """
    kept: dict[str, Any] = {
        name: tuple(value for value in getattr(record, name) if grant_hash(name, value) not in withdrawn)
        for name in GRANTS
    }
    kept["pin_hash"] = b"" if grant_hash("pin_hash", record.pin_hash) in withdrawn else record.pin_hash
    was_shut_out = limit_hash("suspended") in withdrawn or any(
        limit_hash(name, "left") in withdrawn and date_hash(name, getattr(record, name)) not in withdrawn
        for name in _VALIDITY
    )
    has_lost_groups = bool(record.groups) and not kept["groups"]
    return replace(record, **kept, suspended=record.suspended or was_shut_out or has_lost_groups)


def last_id(subject: int, merges: Mapping[int, int | None]) -> int:
    """The id under which a subject went on after any merges."""
    seen = {subject}
    while (into := merges.get(subject)) is not None and into not in seen:
        seen.add(subject := into)
    return subject
