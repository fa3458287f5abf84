"""Works out what a restore changes, and what it must leave withdrawn.

The present gallery is the best record of what was withdrawn since the backup. Where it cannot be read, the journal
tells only that somebody was changed, so they come back suspended.
"""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from edged.access.hours import Hours
from edged.access.timetable import MARK, Timetable
from edged.api.errors import EdgedError
from edged.engine.subjects.listing import outline
from edged.formats.sheets.differences import Differences
from edged.gallery.contents import Contents, at_one_moment
from edged.gallery.folder import exists
from edged.gallery.history import LIMITS, History, Journalled, last_id, name_hash, print_hash, returning, widens
from edged.gallery.reader import Reader
from edged.gallery.record import Record
from edged.gallery.stored_print import StoredPrint


@dataclass
class RestorePlan:
    """People are named as in the backup, since a backup of format 1 has no ids."""

    is_known: bool
    """Whether the present gallery could be read."""
    is_compared: bool
    """Whether there was any gallery in use, to tell what has been withdrawn."""
    histories: Mapping[int, History]
    """The present gallery's."""
    returning: list[str] = field(default_factory=list)
    stay_removed: list[str] = field(default_factory=list)
    in_doubt: list[str] = field(default_factory=list)
    """Those who come back suspended, because only the journal tells of their later changes."""
    forgets_leavers: bool = False
    """Whether the journal tells of withdrawals from subjects whose names neither gallery can give."""
    lost: list[Record] = field(default_factory=list)
    differences: list[Differences] = field(default_factory=list)
    amended: dict[str, tuple[Record, list[StoredPrint] | None]] = field(default_factory=dict)
    """The record that each gets in place of the backup's, and the prints if they differ too."""
    hours: dict[str, Hours] = field(default_factory=dict)
    """The hours that groups have now, and keep in place of the backup's."""
    hours_back: dict[str, Hours] = field(default_factory=dict)
    """The backup's hours for groups that have others or none now."""
    hours_lost: list[str] = field(default_factory=list)
    """The groups that have hours now, and will have none."""


def plan_restore(
    saved: Contents, folder: Path, key: Path | None, journal: Journalled, *, removed_too: bool, reinstate: bool
) -> RestorePlan:
    """A present gallery that has lost a commit or a subject is not compared, but its histories still count."""
    with ExitStack() as opened:
        present, histories = None, {}
        with suppress(EdgedError):
            found = at_one_moment(opened.enter_context(Reader(folder, key)), lambda contents: contents)
            found.require_whole()
            present, histories = found, found.histories
        if present is None:
            with suppress(EdgedError), Reader(folder, key, accept_loss=True) as reader:
                histories = reader.histories()
        planner = Planner(saved, present, histories, journal, was_used=exists(folder) or bool(journal.changes))
        return planner.plan(removed_too=removed_too, reinstate=reinstate)


class Planner:
    def __init__(
        self,
        saved: Contents,
        present: Contents | None,
        histories: Mapping[int, History],
        journal: Journalled,
        *,
        was_used: bool,
    ) -> None:
        self._saved, self._present, self._histories, self._journal = saved, present, histories, journal
        self._was_used = was_used
        self._held = present.records if present else {}
        gone = {**journal.departures, **{subject: own.into for subject, own in histories.items() if own.gone}}
        self._departures = {subject: into for subject, into in gone.items() if subject not in self._held}
        galleries = filter(None, (saved, present))
        self._with_hours = {
            group for each in galleries for group in Timetable.unpacked(each.state.marks.get(MARK)).hours
        }
        self._given_up = {one: subject for subject, own in histories.items() for one in own.given_up}

    def plan(self, *, removed_too: bool, reinstate: bool) -> RestorePlan:
        present, successors = self._present, self._successors()
        is_known = present is not None or not self._was_used
        plan = RestorePlan(is_known, bool(self._held or self._departures), self._histories)
        self._plan_hours(plan, reinstate)
        absent_were_removed = self._absence_is_removal(successors)
        for now, subjects in successors.items():
            if present and now in self._held:
                self._compare(plan, subjects, present, now, removed_too, reinstate)
                continue
            was_removed = now in self._departures or absent_were_removed
            for record in map(self._saved.record, subjects):
                if was_removed and not removed_too:
                    plan.stay_removed.append(record.name)
                    continue
                plan.returning.append(record.name)
                if was_removed:
                    self._bring_back(plan, record, now, reinstate)
                elif self._journal.changed_since(record, now) and not (reinstate or record.suspended):
                    plan.in_doubt.append(record.name)
                    plan.amended[record.name] = replace(record, suspended=True), None
        plan.lost += [present.record(subject) for subject in self._held.keys() - successors.keys()] if present else []
        if present is None or "histories" in present.damaged_tables:
            withdrawn = {each for each, own in self._journal.changes.items() if any(does for _, does in own)}
            known = {*self._saved.records, *self._saved.histories, *self._histories}
            plan.forgets_leavers = present is not None or bool({*withdrawn, *self._departures} - known)
        return plan

    def _plan_hours(self, plan: RestorePlan, reinstate: bool) -> None:
        saved = Timetable.unpacked(self._saved.state.marks.get(MARK)).hours
        if self._present:
            now = Timetable.unpacked(self._present.state.marks.get(MARK)).hours
        else:
            told = {
                group: Hours(text, country) if text else None for group, (text, country) in self._journal.hours.items()
            }
            now = {group: own for group, own in {**saved, **told}.items() if own}
        plan.hours = {} if reinstate else {group: own for group, own in now.items() if own != saved.get(group)}
        plan.hours_back = {
            group: own for group, own in saved.items() if own != now.get(group) and group not in plan.hours
        }
        plan.hours_lost = sorted(now.keys() - saved.keys() - plan.hours.keys())

    def _bring_back(self, plan: RestorePlan, record: Record, now: int, reinstate: bool) -> None:
        """Even an amendment that changes nothing has an event, which tells a later restore that they are back."""
        amended = record
        if not reinstate and (own := self._histories.get(now)):
            amended = returning(record, own.withdrawn)
        plan.amended[record.name] = amended, None
        if told := Differences.of(after := outline(amended, []), after, outline(record, [])):
            plan.differences.append(told)

    def _successors(self) -> dict[int, list[int]]:
        """The backup's subjects, by the id that each goes by now. Several share one if they have been merged."""
        saved, present = self._saved, self._present
        by_name = not saved.reader.has_ids or (present is not None and not present.reader.has_ids)
        named = {present.record(subject).name: subject for subject in self._held} if present and by_name else {}
        successors = defaultdict(list)
        for subject in saved.records:
            now = subject
            if by_name:
                name = saved.record(subject).name
                now = named.get(name) or self._given_up.get(name_hash(name), subject)
            successors[last_id(now, self._departures)].append(subject)
        return successors

    def _absence_is_removal(self, successors: Mapping[int, list[int]]) -> bool:
        """It is, in the gallery that the backup was made of, unless its withdrawals list every removal since."""
        if self._present is None:
            return False
        then, now = self._saved.state, self._present.state
        is_listed = then.histories_name == now.histories_name and "histories" not in self._present.damaged_tables
        return not is_listed and (now.epoch == then.epoch or not self._held.keys().isdisjoint(successors))

    def _compare(
        self, plan: RestorePlan, subjects: list[int], present: Contents, now: int, removed_too: bool, reinstate: bool
    ) -> None:
        saved = self._saved
        if subjects == [now] and saved.records[now] == present.records[now]:
            return
        held, held_prints = present.record(now), present.prints_of(now)
        if now in present.lost_records and now in subjects and saved.record(now).sequence == held.sequence:
            held = saved.record(now)  # the damaged record has not changed since the backup
        theirs = {subject: saved.prints_of(subject) for subject in subjects}
        digests = {stored.digest for stored in held_prints}
        older = {stored.digest for prints in theirs.values() for stored in prints}
        newer = [stored for stored in held_prints if stored.digest not in older]
        is_whole = len(held_prints) == len(present.print_ids(now))

        def was_removed(stored: StoredPrint) -> bool:
            return stored.digest not in digests and (is_whole or print_hash(stored.digest) in self._given_up)

        records = {subject: saved.record(subject) for subject in subjects}
        is_only = len(subjects) == 1
        same = [
            subject
            for subject, record in records.items()
            if subject == now or record.name == held.name or (is_only and not saved.reader.has_ids)
        ]
        if not same:  # they were all merged into somebody who is newer than the backup
            plan.lost.append(held)
        has_absorbed = self._histories.get(now, History()).absorbed - saved.histories.get(now, History()).absorbed
        for subject, prints in theirs.items():
            record, is_same = records[subject], subject in same
            is_alone = is_same and is_only and not has_absorbed
            amended = record
            if not reinstate:
                others = [other for other in records.values() if other is not record]
                amended = _withdrawn_still(record, held, others, self._with_hours, is_alone=is_alone)
                if is_same and held.duress_finger not in {other.duress_finger for other in others} - {None}:
                    amended = replace(amended, duress_finger=held.duress_finger)
            if is_same and widens("erase_at", amended.erase_at, held.erase_at):  # an erasure that was put off stays so
                amended = replace(amended, erase_at=held.erase_at)
            kept = [stored for stored in prints if removed_too or not was_removed(stored)]
            new_prints = [*kept, *newer * is_same] if len(kept) < len(prints) else None
            if amended != record or new_prints is not None or not is_same:
                plan.amended[record.name] = amended, new_prints
            if not is_same:
                plan.returning.append(record.name)
            after = outline(amended, prints if new_prints is None else new_prints)
            if told := Differences.of(outline(held, held_prints) if is_same else after, after, outline(record, prints)):
                plan.differences.append(told)


def _withdrawn_still(
    saved: Record, held: Record, others: list[Record], with_hours: set[str], *, is_alone: bool
) -> Record:
    """The backup's record, except for each field in which it would give something back.

    Unless the present record `is_alone` this person's, some of its groups may be those of whoever it was merged with.
    `others` are the backup's records of those.
    """
    fields = {name: getattr(held, name) for name in LIMITS if widens(name, getattr(held, name), getattr(saved, name))}
    shared = tuple(group for group in saved.groups if group in held.groups)
    fields["cards"] = tuple(card for card in saved.cards if card in held.cards)
    if is_alone:  # a subject knows only their present PIN
        fields |= {name: getattr(held, name) for name in ("pin_hash", "pin_unlocks")}
    elif saved.pin_hash != held.pin_hash:
        fields["pin_hash"] = b""
    would_lose_hours = bool(held.groups) and with_hours.issuperset(held.groups) and not shared  # as in no group
    if is_alone and (shared != saved.groups or would_lose_hours):
        shared = held.groups
    elif would_lose_hours and (saved.groups or set(held.groups).difference(*(other.groups for other in others))):
        fields["suspended"] = True
    return replace(saved, **fields, groups=shared)
