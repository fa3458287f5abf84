"""Many new subjects in one commit, for bulk enrolment: on a slow disk the sync takes longer than all the rest."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from edged.api.errors import EdgedError
from edged.api.requests import Request, Store
from edged.engine.duplicates import duplicates, search_then_lock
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
"""Seconds after which a batch ends early, so that other changes are not kept waiting."""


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
        """For each change, its subject and the probes that must be nobody else's."""
        self._prints: list[Stored] = []

    def fill(self, subjects: Iterable[Store]) -> None:
        """Adds the subjects up to the first that `store` might refuse, or until the time is up."""
        deadline = time.monotonic() + LONGEST_SECONDS
        self.snapshot = self.work.gallery.snapshot  # whoever it lacks is a newcomer to the recheck
        with suppress(EdgedError):
            for subject in subjects:
                if not self.add(subject) or time.monotonic() > deadline:
                    break

    def fetch(self, ids: Iterable[int]) -> dict[int, Stored]:
        wanted = list(ids)
        drafted = {print_id: self._prints[~print_id] for print_id in wanted if print_id < 0}
        return drafted | self.work.gallery.fetch(print_id for print_id in wanted if print_id >= 0)

    def add(self, request: Store) -> bool:
        """Drafts the subject and returns True, unless anything about them is out of the ordinary."""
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
        checked = [] if request.allow_duplicate else plan.probes
        if any(duplicates(Holders(person, self, self.snapshot, work.watch), checked)):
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
        self.checked.append((person, checked))
        return True


def store_many(request: StoreMany, work: Work) -> StoredMany:
    """Stores the subjects up to the first that `store` might refuse. Sent to `store` alone, that one gets a reason."""
    draft = Draft(work)
    with search_then_lock(partial(draft.fill, request.subjects), work) as recheck, work.watch("store"):
        changes = []
        for change, (person, probes) in zip(draft.changes, draft.checked, strict=True):
            if work.find(person.name) or work.basis is not draft.snapshot.basis or any(recheck(person, probes)):
                break
            changes.append(change)
        if changes:
            with work.gallery.transaction() as transaction:
                transaction.commit(Change.joined(changes))
            note_read(zip((change.people[0] for change in changes), request.subjects, strict=False), work)
    return {"stored": len(changes)}
