"""Many new subjects in one commit, for bulk enrolment: on a slow disk the sync takes longer than all the rest."""

import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from edged.api.errors import EdgedError
from edged.api.requests import Request, Store
from edged.engine.duplicates import duplicates
from edged.engine.enrolment import plan_of, usable
from edged.engine.holders import Holders
from edged.engine.probes import Probe, prepared_probe
from edged.engine.records import note_read
from edged.engine.work import Work
from edged.gallery.change import Change
from edged.gallery.person import Person
from edged.gallery.stored import Stored

MOST_SUBJECTS = 256
LONGEST_SECONDS = 0.5
"""After which a batch ends early, so that other changes are not kept waiting."""


class StoreMany(Request):
    subjects: Annotated[list[Store], Field(min_length=1, max_length=MOST_SUBJECTS)]


class StoredMany(TypedDict):
    stored: int


class Draft:
    """The gallery as it would be with the subjects so far. Their prints have ids below 0 until they are stored."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.snapshot = work.gallery.snapshot
        self.changes: list[Change] = []
        self.checked: list[tuple[Person, list[Probe]]] = []
        self._prints: list[Stored] = []

    def fetch(self, ids: Iterable[int]) -> dict[int, Stored]:
        wanted = list(ids)
        drafted = {print_id: self._prints[~print_id] for print_id in wanted if print_id < 0}
        return drafted | self.work.gallery.fetch(print_id for print_id in wanted if print_id >= 0)

    def add(self, request: Store) -> bool:
        """Unless anything about the subject is out of the ordinary."""
        work = self.work
        if work.find(request.subject):
            return False
        probes = usable(request, [prepared_probe(each, source) for source, each in enumerate(request.prints)], work)
        plan = plan_of(request, probes, None, work)
        person = plan.person
        if any(person.name == change.people[0].name for change in self.changes):
            return False
        if plan.former or (person.suspended and work.groups is not None):
            return False
        holders = Holders(person, self, self.snapshot, work.watch)
        if not request.allow_duplicate and any(duplicates(holders, plan.probes)):
            return False
        facts = replace(work.facts, op="store", subject=person.id, note=request.mode)
        change = replace(plan.change(work), events=[facts.event(person.enrolled_at)])
        if work.basis is not self.snapshot.basis:
            return False
        assert change.columns
        rows = replace(
            change.columns,
            ids=~np.arange(len(self._prints), len(self._prints) + len(change.prints)),
            owners=np.full(len(change.prints), person.id, np.uint64),
        )
        # The circles of groups are shared with the live snapshots, which alone may add to them.
        self.snapshot = self.snapshot.changed(
            rows, rows[:0], {}, {person.id: replace(person, groups=(), suspended=False)}
        )
        self._prints += change.prints
        self.changes.append(change)
        self.checked.append((person, [] if request.allow_duplicate else plan.probes))
        return True

    def undisturbed(self, newcomers: list[int]) -> list[Change]:
        """The changes before the first that something stored meanwhile stands in the way of."""
        work, snapshot = self.work, self.work.gallery.snapshot
        for count, (person, probes) in enumerate(self.checked):
            taken = work.find(person.name) or snapshot.basis is not self.snapshot.basis
            holders = Holders(person, work.gallery, snapshot, work.watch)
            if taken or (newcomers and any(duplicates(holders, probes, newcomers))):
                return self.changes[:count]
        return self.changes


def store_many(request: StoreMany, work: Work) -> StoredMany:
    """Stores the subjects up to the first that `store` might refuse. Sent there by itself, it gets its reason."""
    deadline = time.monotonic() + LONGEST_SECONDS
    with work.shared.newcomers.watched() as newcomers:
        draft = Draft(work)
        for subject in request.subjects:
            try:
                if not draft.add(subject) or time.monotonic() > deadline:
                    break
            except EdgedError:
                break
        with work.gallery.transaction() as transaction, work.watch("store"):
            if changes := draft.undisturbed(newcomers):
                transaction.commit(Change.joined(changes))
                note_read(zip((change.people[0] for change in changes), request.subjects, strict=False), work)
    return {"stored": len(changes)}
