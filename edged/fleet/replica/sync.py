"""Brings the replica's gallery to the head's state, and says when it has got there. One thread at a time uses it.

The head's changes give the roster that the door should have, which the head's digest confirms. The door asks for each
subject whose version in its own gallery differs from that roster's.
"""

import itertools
import math
import time
from collections.abc import Collection
from typing import Literal, NamedTuple

from edged.clock.clock import Clock
from edged.clock.reading import Reading
from edged.fleet.protocol import records
from edged.fleet.protocol.messages import MOST_WANTED, START, Changes, Cursors, Reply, SubjectCopy, Want
from edged.fleet.protocol.rosters import Groups, Roster, unreadable_version
from edged.fleet.replica.local_copy import LocalCopy
from edged.gallery.gallery import Gallery

RECORD_BYTES = 200
PRINT_BYTES = 4000
"""Low guesses at the size of a record and of a print, by which a request asks for enough to fill its page."""
RETRY_SECONDS = 60.0
"""Time for which a door asks for no print after a failed write, and between its requests for whom it leaves out."""


class Proof(NamedTuple):
    """The door has every change that the head had made at the time `asked`."""

    asked: Reading
    cursors: Cursors


class Sync:
    def __init__(self, gallery: Gallery, clock: Clock, held: Roster, cursors: Cursors | None) -> None:
        """`held` is the gallery's own roster, and `cursors` are those of the last proof."""
        self.cursors = cursors
        self.local = LocalCopy(gallery)
        self._gallery = gallery
        self._clock = clock
        self._held = held
        with gallery.transaction():
            self._expected = Roster(held.versions)
        self._followed_history = cursors and cursors.history
        """The history in which the door can have missed no change to a subject who turns out to be unreadable."""
        self._is_listing = False
        """Whether the last page left changes unlisted."""
        self._wanted_records: dict[int, None] = {}
        """Subjects whose record may shut somebody out. They are asked for first, the latest change first."""
        self._wanted_prints: dict[int, None] = {}
        """Subjects who are new here, or lack prints."""
        self._left_out: dict[int, Literal["unreadable", "erased"]] = {}
        """Subjects who count in no comparison: the head cannot read them, or has yet to erase them by their date."""
        self._retried_at = time.monotonic()
        self._pending: tuple[Proof, set[int]] | None = None
        """A proof, and the subjects who must be stored before it holds."""
        self._failure: tuple[float, str] | None = None

    @property
    def problem(self) -> str | None:
        count = list(self._left_out.values()).count("unreadable")
        unreadable = f"The head cannot read {count:,} of its subjects. Run `edged check` there."
        return self._write_problem or (unreadable if count else None)

    @property
    def _write_problem(self) -> str | None:
        failure = self._failure
        return failure[1] if failure and time.monotonic() - failure[0] < RETRY_SECONDS else None

    def digest(self) -> bytes:
        """The digest that the head has, if the gallery holds all that is expected. Otherwise the gallery's own."""
        with self._gallery.transaction():
            return self._expected.digest() if self._differs_only_in(self._left_out) else self._held.digest()

    def wanted(self, page_bytes: int) -> list[Want]:
        if time.monotonic() - self._retried_at > RETRY_SECONDS:
            self._ask_again_for_left_out()
        if not self._write_problem:
            self._wanted_prints |= dict.fromkeys(self.local.with_damaged_prints() - self._left_out.keys())
        self._wanted_records |= dict.fromkeys(self.local.stuck)
        first = list(itertools.islice(reversed(self._wanted_records), page_bytes // RECORD_BYTES))
        others = (subject for subject in reversed(self._wanted_prints) if subject not in self._wanted_records)
        later = list(itertools.islice(others, 0 if self._write_problem else page_bytes // PRINT_BYTES))
        wants = [Want(each, None) for each in first] + [Want(each, self.local.print_keys(each)) for each in later]
        return wants[:MOST_WANTED]

    def change_groups(self, groups: Groups) -> None:
        """Shuts out at once whoever the door may no longer hold, and has the head list all that it should."""
        with self._gallery.transaction():
            subjects = list(self._held.versions)
        self.local.narrow(subjects, groups)
        self.note_new_roster()
        self._list_again()

    def apply(self, reply: Reply, changes: Changes, asked: Reading) -> Proof | None:
        """Takes one page, and returns the proof that it completes."""
        self._take_changes(changes)
        if changes.digest == self._expected.digest():
            self._begin_proof(Proof(asked, changes.cursors))
        elif changes.digest:
            self._list_again()
        self.local.store_timetable(reply.timetable)
        self._take_copies(reply.copies, reply.basis)
        self._note_failures()
        if not self._pending or self._pending[1] or self.local.stuck or self.local.lacks_timetable:
            return None
        proof, self._pending = self._pending[0], None
        self._followed_history = proof.cursors.history
        return proof

    def note_new_roster(self) -> None:
        """Call it when the head may have read its records again, and found one damaged whose change is unlisted."""
        if self._is_listing:
            self._followed_history = None

    def has_more(self) -> bool:
        return bool(self._wanted_records or self._wanted_prints) and not self._write_problem

    def _ask_again_for_left_out(self) -> None:
        """A repair, the end of a disk's fault or a clock's correction changes no version that the head could list."""
        self._retried_at = time.monotonic()
        for subject in self._left_out:
            if self._expected.versions.get(subject) != unreadable_version(subject):
                self._want(subject)

    def _list_again(self) -> None:
        self.cursors = self.cursors and self.cursors.but(versions=START)
        self._pending = None

    def _take_changes(self, changes: Changes) -> None:
        self.cursors, self._is_listing = changes.cursors, not changes.digest
        if changes.from_start:
            self._expected, self._pending, self._left_out = Roster(), None, {}
        held = self._held.versions
        self._withdraw(changes.removed, changes.suspended)
        for subject in changes.removed:
            self._expected.set(subject, None)
            self._left_out.pop(subject, None)
            self._settle(subject)
        for subject, version in changes.versions:
            self._expected.set(subject, version)
            self._left_out.pop(subject, None)
            # In a history that the door has followed, an unreadable change comes as a suspension.
            if version == unreadable_version(subject) and changes.cursors.history == self._followed_history:
                self._left_out[subject] = "unreadable"
            elif held.get(subject) != version:
                self._want(subject)

    def _begin_proof(self, proof: Proof) -> None:
        """Call it when the expected roster is the head's. The proof waits for whoever differs from that."""
        if self._pending and (self._wanted_records or self._wanted_prints):
            return  # under steady changes, a proof that began again each time would never be complete
        with self._gallery.transaction():
            known = {*self._wanted_records, *self._wanted_prints, *self._left_out}
            if not self._differs_only_in(known):
                for subject in {each for each, _ in self._held.versions.items() ^ self._expected.versions.items()}:
                    if subject not in known:
                        self._want(subject)
        self._pending = proof, {*self._wanted_records, *self._wanted_prints}

    def _differs_only_in(self, subjects: Collection[int]) -> bool:
        return self._held.digest(without=subjects) == self._expected.digest(without=subjects)

    def _take_copies(self, copies: list[SubjectCopy], basis: str) -> None:
        held, now = self._held.versions, self._clock.read().certain
        for copy in copies:
            self._left_out.pop(copy.id, None)
        gone = [copy.id for copy in copies if not (copy.record or copy.unreadable)]
        # Whoever was stored after their date would be erased again at once, with an event each time.
        erased = [copy.id for copy in copies if copy.record and copy.record.get("erase_at", math.inf) <= now]
        # The door asked because its copy differs, so that copy may lack a change that shuts the subject out.
        unreadable = [copy.id for copy in copies if copy.unreadable]
        self._withdraw(gone + erased, unreadable)
        self._left_out.update(dict.fromkeys(erased, "erased"))
        self._left_out.update(dict.fromkeys(unreadable, "unreadable"))
        self.local.store([copy for copy in copies if copy.record and copy.id not in self._left_out], basis)
        for copy in copies:
            version = records.version_of(records.record_of(copy.record)) if copy.record else None
            if copy.id in self._left_out or held.get(copy.id) == version:
                self._settle(copy.id)
            else:
                self._wanted_records.pop(copy.id, None)
                self._wanted_prints[copy.id] = None

    def _withdraw(self, removed: list[int], suspended: list[int]) -> None:
        """Most of the removed were never here. One who is stuck may have been erased since, by their date."""
        known = [subject for subject in removed if subject in self._held.versions or subject in self.local.stuck]
        self.local.withdraw(known, suspended)

    def _note_failures(self) -> None:
        while self.local.displaced:
            self._want(self.local.displaced.pop())
        if self.local.failure:
            self._failure, self.local.failure = (time.monotonic(), self.local.failure.message), None

    def _want(self, subject: int) -> None:
        queue = self._wanted_records if subject in self._held.versions else self._wanted_prints
        queue.pop(subject, None)
        queue[subject] = None

    def _settle(self, subject: int) -> None:
        self._wanted_records.pop(subject, None)
        self._wanted_prints.pop(subject, None)
        if self._pending:
            self._pending[1].discard(subject)
