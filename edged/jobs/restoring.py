"""Works out what a restore changes and what it must leave withdrawn, and amends the restored gallery to that.

The present gallery is the best witness of what was withdrawn since the backup. Where it cannot be read, the journal
tells only that somebody was changed, so they come back suspended.
"""

import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from edged.api.errors import StorageError
from edged.engine.roster import outline
from edged.extraction.model import Model
from edged.formats.differences import Differences
from edged.gallery import history
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.gallery.history import LIMITS, History, name_hash, print_hash, widens
from edged.gallery.history_file import Header, HistoryFile, readable, sound_header
from edged.gallery.indexing import indexed
from edged.gallery.person import Person
from edged.gallery.roll import Roll
from edged.gallery.root import Root, exists
from edged.gallery.sealing import Seal
from edged.gallery.stored import Stored
from edged.index.columns import Columns

REMOVED_AT_ONCE = 1000


@dataclass(frozen=True)
class Journalled:
    """What the journal knows of subjects, by id."""

    departures: Mapping[int, int | None] = field(default_factory=dict)
    """Those who were removed, and whom each was merged into."""
    changed: Mapping[int, float] = field(default_factory=dict)
    """When each last had a change that may have withdrawn something."""


@dataclass
class Plan:
    """People are named as in the backup, since a backup of format 1 has no ids."""

    is_known: bool
    """Whether the present gallery could be read."""
    is_compared: bool
    """Whether there was any gallery in use, to tell what has been withdrawn."""
    returning: list[str] = field(default_factory=list)
    stay_removed: list[str] = field(default_factory=list)
    in_doubt: list[str] = field(default_factory=list)
    """Those who come back suspended, because only the journal tells of their later changes."""
    lost: list[Person] = field(default_factory=list)
    differences: list[Differences] = field(default_factory=list)
    amended: dict[str, tuple[Person, list[Stored] | None]] = field(default_factory=dict)
    """The record that each gets in place of the backup's, and the prints if they differ too."""


@dataclass(frozen=True)
class Restore:
    backup: Path
    backup_key: Path | None
    folder: Path
    key: Path | None
    removed_too: bool
    reinstate: bool

    def plan(self, journal: Journalled) -> Plan:
        saved, present = Roll(self.backup, self.backup_key), self._present()
        histories = readable(file, given_up=True) if (file := self._present_file()) else {}
        departures = {**journal.departures, **{subject: own.into for subject, own in histories.items() if own.gone}}
        given_up = {one: subject for subject, own in histories.items() for one in own.given_up}
        held = present.cards if present else {}
        departures = {subject: into for subject, into in departures.items() if subject not in held}

        by_name = not saved.has_ids or (present is not None and not present.has_ids)
        named = {present.person(subject).name: subject for subject in held} if present and by_name else {}
        successors: dict[int, list[int]] = defaultdict(list)
        """The backup's subjects, by the id that each goes by now."""
        for subject in saved.cards:
            now = subject
            if by_name:
                name = saved.person(subject).name
                now = named.get(name) or given_up.get(name_hash(name), subject)
            successors[history.last_id(now, departures)].append(subject)
        # Without a file that has been kept since the backup, a removal shows only as an absence.
        absent_were_removed = (
            present is not None
            and not self._is_covered(saved)
            and (present.epoch == saved.epoch or not held.keys().isdisjoint(successors))
        )

        plan = Plan(present is not None or not (exists(self.folder) or journal.changed), bool(held or departures))
        for now, subjects in successors.items():
            if present and now in held:
                self._compare(plan, saved, subjects, present, now, given_up)
                continue
            for person in map(saved.person, subjects):
                if (now in departures or absent_were_removed) and not self.removed_too:
                    plan.stay_removed.append(person.name)
                    continue
                plan.returning.append(person.name)
                changed = max(journal.changed.get(each, 0) for each in (now, person.id)) > person.changed_at
                if changed and now not in departures and not (self.reinstate or person.suspended):
                    plan.in_doubt.append(person.name)
                    plan.amended[person.name] = replace(person, suspended=True), None
        plan.lost = [present.person(subject) for subject in held.keys() - successors.keys()] if present else []
        return plan

    def _compare(
        self, plan: Plan, saved: Roll, subjects: list[int], present: Roll, now: int, given_up: Mapping[bytes, int]
    ) -> None:
        """There are several `subjects` if they have been merged since. The restore parts them again."""
        if subjects == [now] and saved.cards[now] == present.cards[now]:
            return
        held, held_prints = present.person(now), present.prints(now)
        theirs = {subject: saved.prints(subject) for subject in subjects}
        digests = {stored.digest for stored in held_prints}
        newer = [
            stored
            for stored in held_prints
            if all(stored.digest != each.digest for own in theirs.values() for each in own)
        ]
        is_whole = len(held_prints) == present.print_count(now)
        for subject, prints in theirs.items():
            person = saved.person(subject)
            is_same = subject == now or person.name == held.name or len(subjects) == 1
            amended = person if self.reinstate else _withdrawn_still(person, held)
            kept = [
                stored
                for stored in prints
                if self.removed_too
                or stored.digest in digests
                or not (is_whole or print_hash(stored.digest) in given_up)
            ]
            new_prints = [*kept, *newer * is_same] if len(kept) < len(prints) else None
            if amended != person or new_prints is not None:
                plan.amended[person.name] = amended, new_prints
            after = outline(amended, prints if new_prints is None else new_prints)
            if not is_same:
                plan.returning.append(person.name)
            if told := Differences.of(outline(held, held_prints) if is_same else after, after, outline(person, prints)):
                plan.differences.append(told)

    def amend(self, new: Path, plan: Plan) -> None:
        """Makes the gallery in `new`, which is the backup's as it was, what the plan says."""
        self._join_histories(new, plan)
        if not (plan.stay_removed or plan.amended):
            return
        with closing(Gallery(new, Model.default(), create=False, key=self.key)) as gallery:
            gone = [person.id for person in map(gallery.named, plan.stay_removed) if person]
            for start in range(0, len(gone), REMOVED_AT_ONCE):
                gallery.commit(Change(gone=gone[start : start + REMOVED_AT_ONCE]))
            for name, (amended, prints) in plan.amended.items():
                person = gallery.named(name)
                assert person
                with gallery.changing:
                    gallery.commit(_amendment(replace(amended, id=person.id), prints, gallery))

    def _join_histories(self, new: Path, plan: Plan) -> None:
        """All that either has withdrawn stays known. What sheets last said goes back with the records."""
        restored = HistoryFile(new, Seal(Root.read(new, self.key).keyring.secret))
        roll, present = Roll(new, self.key), self._present_file()
        histories = readable(restored)
        header = sound_header(restored) or (sound_header(present) if present else None)
        for subject, own in (readable(present) if present else {}).items():
            saved = histories.get(subject, History())
            histories[subject] = saved.joined(own) if subject in roll.cards else replace(own.joined(saved), read={})
        for subject in histories.keys() & roll.cards.keys():
            own = histories[subject]
            histories[subject] = replace(own, absorbed=own.absorbed.difference(roll.cards))
        for person in plan.lost:  # or the sheet that enrolled them would do so again, with nothing withdrawn
            own = histories.get(person.id, History())
            if person.suspended or own.withdrawn:
                histories[person.id] = replace(own, given_up=own.given_up | {name_hash(person.name)})
        restored.create(header or Header(roll.sequence, lacks_journal=True), histories.items())

    def _present(self) -> Roll | None:
        try:
            return Roll(self.folder, self.key) if exists(self.folder) else None
        except StorageError:
            return None

    def _present_file(self) -> HistoryFile | None:
        try:
            return (
                HistoryFile(self.folder, Seal(Root.read(self.folder, self.key).keyring.secret))
                if exists(self.folder)
                else None
            )
        except StorageError:
            return None

    def _is_covered(self, saved: Roll) -> bool:
        """Whether the present file of withdrawals is the backup's own, continued, and so lists every removal since."""
        then, now = (file and sound_header(file) for file in (saved.history_file, self._present_file()))
        return bool(then and now and then.identity == now.identity)


def _withdrawn_still(saved: Person, held: Person) -> Person:
    """The backup's record, except for each field in which it would give something back."""
    fields = {name: getattr(held, name) for name in LIMITS if widens(name, getattr(held, name), getattr(saved, name))}
    return replace(saved, **fields, groups=saved.groups if set(saved.groups) <= set(held.groups) else held.groups)


def _amendment(person: Person, prints: list[Stored] | None, gallery: Gallery) -> Change:
    change = Change(people=[replace(person, changed_at=max(time.time(), person.changed_at + 1))])
    if prints is None:
        return change
    again = [indexed(stored._replace(owner=person.id), gallery.snapshot.basis) for stored in prints]
    return replace(
        change,
        prints=[stored for stored, _ in again],
        columns=Columns.joined([row for _, row in again]) if again else None,
        removed=gallery.snapshot.holdings([person.id])[person.id],
    )
