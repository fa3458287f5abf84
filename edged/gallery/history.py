"""What was withdrawn from a subject, so that no old sheet, backup or other gallery gives it back. These are pure rules.

A history holds short hashes, and no name, group, detail or print.
"""

import hashlib
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from edged.api.names import tidied
from edged.gallery import cards
from edged.gallery.person import Person

LIMITS = ("suspended", "valid_from", "valid_until", "erase_at")
"""The fields beside `groups` that keep a person out."""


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
    """The `group_hash` of each group that they have left, and the `limit_hash` of each date that was narrowed."""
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
            unknown=self.unknown or other.unknown,
        )


def hashed(*parts: object) -> bytes:
    return hashlib.blake2b(repr(parts).encode(errors="backslashreplace"), digest_size=8).digest()


def name_hash(name: str) -> bytes:
    """Whatever its case, accents and spaces, which a sheet may have changed."""
    return hashed("name", b"".join(cards.folded(tidied(name)).split()))


def print_hash(digest: str) -> bytes:
    return hashed("print", digest)


def group_hash(group: str) -> bytes:
    return hashed("group", group)


def limit_hash(name: str, *, clearing: bool = False) -> bytes:
    """With `clearing`, all that is withdrawn is having no such date at all."""
    return hashed("limit", name, clearing)


def widens(name: str, old: Any, new: Any) -> bool:
    """Whether the new value of one of LIMITS lets somebody in whom the old one keeps out."""
    if name == "suspended":
        return bool(old and not new)
    if name == "valid_from":
        return old is not None and (-math.inf if new is None else new) < old
    return old is not None and (math.inf if new is None else new) > old


def after_edit(history: History, old: Person, new: Person, *, from_file: bool) -> History:
    """A file that gives somebody their first date may later move it, as when a contract is renewed."""
    withdrawn = {*history.withdrawn, *map(group_hash, old.groups)} - set(map(group_hash, new.groups))
    for name in LIMITS[1:]:
        before, after = getattr(old, name), getattr(new, name)
        if widens(name, after, before):
            withdrawn.add(limit_hash(name, clearing=from_file and before is None))
        elif widens(name, before, after):
            withdrawn.discard(limit_hash(name))
    given_up = (history.given_up | {name_hash(old.name)}) - {name_hash(new.name)}
    return replace(history, given_up=given_up, withdrawn=frozenset(withdrawn))


def after_prints(history: History, removed: Collection[str], added: Collection[str]) -> History:
    """Both are digests."""
    return replace(
        history, given_up=history.given_up.union(map(print_hash, removed)).difference(map(print_hash, added))
    )


def after_leaving(history: History, person: Person, into: int | None) -> History:
    return replace(history, gone=True, into=into, given_up=history.given_up | {name_hash(person.name)}, read={})


def after_absorbing(history: History, staying: Person, leaving: int, theirs: History) -> History:
    """The dates of the subject who stays stand, whatever the source of the other says later."""
    dates = {limit_hash(name) for name in LIMITS[1:] if getattr(staying, name) is not None}
    both = history.joined(replace(theirs, absorbed=theirs.absorbed | {leaving}, withdrawn=theirs.withdrawn | dates))
    return replace(both, read={**theirs.read, **history.read})


def last_id(subject: int, merges: Mapping[int, int | None]) -> int:
    """The id under which a subject went on after any merges."""
    seen = {subject}
    while (into := merges.get(subject)) is not None and into not in seen:
        seen.add(subject := into)
    return subject
