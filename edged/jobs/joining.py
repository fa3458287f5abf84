"""Brings another gallery's subjects into this one, each whole and in one commit.

Nothing records the progress but the gallery: a subject that it holds already is passed over.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from edged.api.errors import BadRequestError, DuplicateError, ExistsError, NotFoundError, TooLargeError
from edged.api.fields import rfc3339, shown_id
from edged.api.names import tidied
from edged.api.operations import Operations
from edged.api.requests import Kept
from edged.api.wire import Reply
from edged.formats.dates import RECORD_DATES
from edged.gallery.reader import Whole


@dataclass(frozen=True)
class Clash:
    kind: Literal["name", "finger", "person", "record", "removed", "damaged", "invalid"]
    message: str
    other: str | None = None
    """The subject here that it clashes with."""


@dataclass(frozen=True)
class Outcome:
    fate: Literal["imported", "already_here", "due_for_erasure", "left_out"]
    name: str | None = None
    """Under which it was imported."""
    clashes: Sequence[Clash] = ()


class Joiner:
    """`suffix` is added to a name that is taken, and each newcomer also joins `groups`."""

    def __init__(
        self,
        gallery: Operations,
        *,
        suffix: str,
        allow_duplicate: bool,
        removed_too: bool,
        groups: Sequence[str],
        dry_run: bool,
    ) -> None:
        self._gallery = gallery
        self._suffix = suffix
        self._allow_duplicate = allow_duplicate
        self._groups = groups
        self._dry_run = dry_run
        self._arrived: set[str] = set()
        self._removed = set() if removed_too else set(_removed_ids(gallery))

    def bring(self, whole: Whole) -> Outcome:
        if whole.person.erase_at is not None and whole.person.erase_at <= time.time():
            return Outcome("due_for_erasure")
        if whole.unreadable or not whole.prints:
            # Once imported in part, a subject would not be completed by a later run.
            message = "Some of their prints are damaged there. Run `edged check --repair` on that gallery first."
            return Outcome("left_out", clashes=[Clash("damaged", message)])
        fields = self._fields(whole)
        name = whole.person.name
        try:
            for spelling in dict.fromkeys((name, tidied(name), tidied(name + self._suffix))):
                with suppress(NotFoundError):
                    if outcome := self._recognise(whole, fields, self._gallery.get(spelling)):
                        return outcome
            if fields["subject_id"] in self._removed:
                return Outcome("left_out", clashes=[Clash("removed", "They were here, and have been removed.")])
            return self._adopt(name, fields)
        except (BadRequestError, TooLargeError) as error:
            return Outcome("left_out", clashes=[Clash("invalid", error.message)])

    def _fields(self, whole: Whole) -> dict[str, Any]:
        person = whole.person
        times = {name: getattr(person, name) for name in (*RECORD_DATES, "enrolled_at")}
        return {
            "subject_id": shown_id(person.id),
            "groups": sorted({*person.groups, *self._groups}),
            "details": dict(person.details),
            "suspended": person.suspended,
            "distinct": list(map(shown_id, person.distinct)),
            "prints": [{name: getattr(stored, name) for name in Kept.model_fields} for stored in whole.prints],
            **{name: rfc3339(seconds) for name, seconds in times.items() if seconds is not None},
        }

    def _recognise(self, whole: Whole, fields: dict[str, Any], held: Reply) -> Outcome | None:
        """By id, or by contents: a gallery of format 1 has no ids, and a merged subject has lost theirs."""
        has_prints = {stored.digest for stored in whole.prints} <= {each["digest"] for each in held["prints"]}
        has_all = has_prints and _has_record(held, fields)
        if held["id"] != fields["subject_id"] and not has_all:
            return None
        self._arrived.add(held["subject"])
        changed_there = whole.person.changed_at > datetime.fromisoformat(held["changed_at"]).timestamp()
        if has_all or (has_prints and not changed_there):
            return Outcome("already_here")
        message = "They are here already, but have other prints or a newer record there."
        return Outcome("left_out", clashes=[Clash("record", message, held["subject"])])

    def _adopt(self, name: str, fields: dict[str, Any]) -> Outcome:
        clashes: list[Clash] = []
        vouched = False
        while True:
            try:
                if not self._send(name, fields, vouched, self._dry_run)["adopted"]:
                    return Outcome("already_here")
            except ExistsError:
                if clashes:
                    return Outcome("left_out", clashes=[Clash("name", f"{name!r} is taken too.", name)])
                clashes.append(self._name_clash(name, fields))
                if not self._suffix:
                    return Outcome("left_out", clashes=clashes)
                name += self._suffix
            except DuplicateError as error:
                other = error.details["subject"]
                # Two of the source's own subjects who share a finger were allowed to there.
                if other not in self._arrived:
                    if not any(clash.kind == "person" for clash in clashes):
                        clashes.append(Clash("finger", f"A finger of theirs is enrolled here as {other!r}.", other))
                    if not self._allow_duplicate:
                        return Outcome("left_out", clashes=clashes)
                vouched = True
            else:
                self._arrived.add(tidied(name))
                return Outcome("imported", tidied(name), clashes)

    def _name_clash(self, name: str, fields: dict[str, Any]) -> Clash:
        """A trial under a spare name tells one person at two sites from two people with one name."""
        try:
            self._send(fields["subject_id"], fields, False, True)
        except DuplicateError as error:
            if tidied(other := error.details["subject"]) == tidied(name):
                return Clash("person", "The same person is enrolled here: both the name and a finger agree.", other)
        return Clash("name", "Somebody here has that name, and no finger in common with them.", tidied(name))

    def _send(self, name: str, fields: dict[str, Any], allow_duplicate: bool, dry_run: bool) -> Reply:
        options = {"allow_duplicate": allow_duplicate, "dry_run": dry_run}
        return self._gallery.call("adopt", repeatable=True, subject=name, **options, **fields)


def _removed_ids(gallery: Operations) -> Iterator[str]:
    """As far back as the journal reaches. An event names whoever is still here, also under a merged record."""
    for op, role in (("remove", "subject"), ("merge", "other")):
        page: Reply = {"next": 0}
        while (page := gallery.call("events", operation=op, outcome="ok", after=page["next"]))["events"]:
            yield from (event[f"{role}_id"] for event in page["events"] if f"{role}_id" in event and role not in event)


def _has_record(held: Reply, fields: dict[str, Any]) -> bool:
    return (
        set(fields["groups"]) <= set(held["groups"])
        and fields["details"].items() <= held["details"].items()
        and (held["suspended"] or not fields["suspended"])
        and all(fields[name] == held[name] for name in RECORD_DATES if name in fields)
    )
