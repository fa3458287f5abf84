"""Brings another gallery's subjects into this one, each whole and in one commit, and later what changes there.

Nothing records the progress but the gallery: a subject that it holds already is only brought up to date.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from edged.access.timetable import MARK, Timetable
from edged.api.errors import BadRequestError, DuplicateError, ExistsError, NotFoundError, TooLargeError
from edged.api.fields import rfc3339, shown_id
from edged.api.fleet import door_folder, head_folder
from edged.api.names import tidied
from edged.api.operations import Operations
from edged.api.requests import AdoptedPrint
from edged.api.wire import Reply
from edged.engine.subjects.listing import outline
from edged.formats.sheets.dates import RECORD_DATES
from edged.formats.sheets.differences import Differences
from edged.gallery.history import last_id
from edged.gallery.reader import Reader, Whole


@dataclass(frozen=True)
class Clash:
    kind: Literal["name", "finger", "person", "card", "record", "removed", "damaged", "invalid"]
    message: str
    other: str | None = None
    """The subject here that it clashes with."""


@dataclass(frozen=True)
class Outcome:
    fate: Literal["imported", "already_here", "due_for_erasure", "left_out"]
    name: str | None = None
    """Under which it was imported."""
    clashes: Sequence[Clash] = ()
    differences: Differences | None = None
    returned: bool = False
    """They had been removed here."""


def departures(source: Reader, journalled: Mapping[int, int | None]) -> Iterator[dict[str, Any]]:
    """The fields of an `adopt_removal` for each subject whom the source has removed or merged.

    A door of a fleet also drops those who only leave its groups, so it tells of none.
    """
    if door_folder(source.folder).exists() and not head_folder(source.folder).exists():
        return
    listed = {subject: own.into for subject, own in source.histories().items() if own.gone}
    gone = {subject: into for subject, into in {**journalled, **listed}.items() if not source.record(subject)}
    same = defaultdict(list)
    for subject in gone:
        same[last_id(subject, gone)].append(shown_id(subject))
    for last, ids in same.items():
        into = shown_id(last) if source.record(last) else None
        yield from ({"subject_id": each, "into_id": into, "same_ids": ids} for each in ids)


class Joiner:
    """`suffix` is added to a name that is taken, and each newcomer also joins `groups`."""

    def __init__(
        self,
        gallery: Operations,
        *,
        suffix: str,
        allow_duplicate: bool,
        removed_too: bool,
        reinstate: bool,
        groups: Sequence[str],
        dry_run: bool,
    ) -> None:
        self._gallery = gallery
        self._suffix = suffix
        self._allow_duplicate = allow_duplicate
        self._groups = groups
        self._terms = {"removed_too": removed_too, "reinstate": reinstate, "also_groups": groups}
        self._dry_run = dry_run
        self._arrived: set[str] = set()

    def bring_hours(self, source: Reader) -> dict[str, str]:
        """Gives a group that is new here the source's hours, before anybody joins it. Says how each other differs."""
        theirs = Timetable.unpacked(source.state.marks.get(MARK)).hours
        own = {each["group"]: each for each in self._gallery.groups()["groups"] if each["size"] or each["hours"]}
        told = {}
        for group in sorted({*theirs, *source.groups()}):
            hours = theirs.get(group)
            if group in own and (here := own[group]["hours"]) != (hours and hours.text):
                told[group] = (
                    f"keeps its hours: {here or 'always'}. The source has: {hours.text if hours else 'always'}."
                )
            elif hours and group not in own:
                told[group] = f"gets the source's hours: {hours.text}"
                try:
                    if not self._dry_run:
                        self._gallery.set_group(group, hours.text, country=hours.country)
                except BadRequestError as error:
                    if error.reason != "similar_group":  # which refuses its members too
                        raise
                    told[group] = f"is left out. {error.message}"
        return told

    def withdraw(self, departure: Mapping[str, Any]) -> tuple[str, str] | None:
        """The name here of somebody who has left the source, and what became of them, if anything did."""
        reply = self._gallery.call("adopt_removal", repeatable=True, dry_run=self._dry_run, **departure)
        return None if reply["fate"] == "absent" else (reply["before"]["subject"], reply["fate"])

    def bring(self, whole: Whole) -> Outcome:
        if whole.stands_in:
            message = "Their record is damaged there. Run `edged check --repair` on that gallery first."
            return Outcome("left_out", clashes=[Clash("damaged", message)])
        record = whole.record
        is_due = record.erase_at is not None and record.erase_at <= time.time()
        is_sound = not whole.unreadable
        try:
            # Once imported in part, a subject would seem whole. One who is here still gets the record's changes.
            if is_due or not is_sound:
                reply = self._send(self._fields(whole) | {"prints": None}, False, self._dry_run)
                if reply["fate"] == "here":
                    return self._followed(whole, reply)
                message = "Some of their prints are damaged there. Run `edged check --repair` on that gallery first."
                return (
                    Outcome("due_for_erasure") if is_due else Outcome("left_out", clashes=[Clash("damaged", message)])
                )
            return self._adopt(whole)
        except (BadRequestError, TooLargeError) as error:
            return Outcome("left_out", clashes=[Clash("invalid", error.message)])

    def _fields(self, whole: Whole) -> dict[str, Any]:
        record = whole.record
        return {
            **{name: value for name, value in outline(record, []).items() if name != "pin_mark"},
            "pin_hash": record.pin_hash,
            "subject_id": shown_id(record.id),
            "enrolled_at": rfc3339(record.enrolled_at),
            "changed_at": rfc3339(record.changed_at),
            "distinct": list(map(shown_id, record.distinct)),
            "prints": [{name: getattr(stored, name) for name in AdoptedPrint.model_fields} for stored in whole.prints],
            **self._terms,
        }

    def _followed(self, whole: Whole, reply: Reply) -> Outcome:
        before, after = reply["before"], reply["after"]
        self._arrived.add(after["subject"])
        stated = outline(whole.record, whole.prints)
        if after["subject"].startswith(tidied(stated["subject"])):  # a suffix is no difference to list at every run
            del stated["subject"]
        stated["groups"] = sorted(
            {*stated["groups"], *reply["added_groups"], *set(self._groups) & set(after["groups"])}
        )
        clashes = [Clash("record", reply["problem"], after["subject"])] if "problem" in reply else []
        return Outcome("left_out" if clashes else "already_here", None, clashes, Differences.of(before, after, stated))

    def _is_here_by_contents(self, fields: dict[str, Any]) -> bool:
        """Two galleries may have enrolled the same files, and so hold one subject under two ids."""
        name = fields["subject"]
        for spelling in dict.fromkeys((name, tidied(name), tidied(name + self._suffix))):
            with suppress(NotFoundError):
                held = self._gallery.get(spelling)
                has_prints = {each["digest"] for each in fields["prints"]} <= {
                    each["digest"] for each in held["prints"]
                }
                if has_prints and _is_distinctive(fields) and _has_record(held, fields):
                    self._arrived.add(held["subject"])
                    return True
        return False

    def _adopt(self, whole: Whole) -> Outcome:
        fields, name = self._fields(whole), whole.record.name
        clashes: list[Clash] = []
        vouched = False
        while True:
            try:
                reply = self._send(fields, vouched, self._dry_run)
            except ExistsError as error:
                if self._is_here_by_contents(fields):
                    return Outcome("already_here")
                if error.reason == "removed":
                    return Outcome("left_out", clashes=[Clash("removed", error.message)])
                if clashes:
                    return Outcome("left_out", clashes=[Clash("name", f"{name!r} is taken too.", name)])
                clashes.append(self._name_clash(name, fields))
                if not self._suffix:
                    return Outcome("left_out", clashes=clashes)
                name, fields["suffix"] = name + self._suffix, self._suffix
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
                if "problem" in reply and reply["fate"] != "here":
                    clashes.append(Clash("card", reply["problem"]))
                if reply["fate"] == "returned":
                    self._arrived.add(tidied(name))
                    after, stated = reply["after"], {each: fields[each] for each in ("suspended", "groups")}
                    stated["groups"] = sorted({*stated["groups"], *self._groups})
                    return Outcome(
                        "imported", tidied(name), clashes, Differences.of(after, after, stated), returned=True
                    )
                if reply["fate"] == "imported":
                    self._arrived.add(tidied(name))
                    return Outcome("imported", tidied(name), clashes)
                if "problem" in reply and self._allow_duplicate and not vouched:
                    reply = self._send(fields, True, self._dry_run) | {"before": reply["before"]}
                return self._followed(whole, reply)

    def _name_clash(self, name: str, fields: dict[str, Any]) -> Clash:
        """A trial under a spare name tells one person at two sites from two people with one name."""
        try:
            self._send(fields | {"subject": fields["subject_id"]}, False, True)
        except DuplicateError as error:
            if tidied(other := error.details["subject"]) == tidied(name):
                return Clash("person", "The same person is enrolled here: both the name and a finger agree.", other)
        return Clash("name", "Somebody here has that name, and no finger in common with them.", tidied(name))

    def _send(self, fields: dict[str, Any], allow_duplicate: bool, dry_run: bool) -> Reply:
        options = {"allow_duplicate": allow_duplicate, "dry_run": dry_run}
        return self._gallery.call("adopt", repeatable=True, **options, **fields)


def _is_distinctive(fields: dict[str, Any]) -> bool:
    """Whether a subject has more than a name and groups, in which two people may agree."""
    return bool(fields["prints"] or fields["cards"] or fields["details"])


def _has_record(held: Reply, fields: dict[str, Any]) -> bool:
    return (
        set(fields["groups"]) <= set(held["groups"])
        and set(fields["cards"]) <= set(held["cards"])
        and fields["details"].items() <= held["details"].items()
        and (held["suspended"] or not fields["suspended"])
        and all(fields[name] == held[name] for name in RECORD_DATES if fields[name])
    )
