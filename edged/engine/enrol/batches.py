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

from edged.api.errors import BadRequestError, DuplicateError, EdgedError
from edged.api.names import require_own_spelling
from edged.api.requests import Request, Store
from edged.engine.context import RequestContext
from edged.engine.enrol.duplicates import duplicates, search_then_lock
from edged.engine.enrol.enrolment import plan_of, usable
from edged.engine.prints.probes import Probe, prepared_probe
from edged.engine.search.holders import Holders
from edged.engine.subjects.clashes import require_no_clash
from edged.engine.subjects.fields import changes
from edged.engine.subjects.records import note_read
from edged.gallery.change import Change
from edged.gallery.record import Record
from edged.gallery.stored_print import StoredPrint

MOST_SUBJECTS = 256
LONGEST_SECONDS = 0.5
"""Seconds after which a batch ends early, so that other changes are not kept waiting."""


class StoreMany(Request):
    subjects: Annotated[list[Store], Field(min_length=1, max_length=MOST_SUBJECTS)]


class StoredMany(TypedDict):
    stored: int


class Draft:
    """The gallery as it would be with the subjects so far. Their prints have ids below 0 until they are stored."""

    def __init__(self, context: RequestContext) -> None:
        self.context = context
        self.snapshot = context.gallery.snapshot
        self.changes: list[Change] = []
        self.checked: list[tuple[Record, list[Probe]]] = []
        """For each change, its subject and the probes that must be nobody else's."""
        self._prints: list[StoredPrint] = []
        self._names: set[str] = set()
        self._cards: set[str] = set()
        self._groups = set(context.gallery.groups())

    def fill(self, subjects: Iterable[Store]) -> None:
        """Adds the subjects up to the first that `store` might refuse, or until the time is up."""
        deadline = time.monotonic() + LONGEST_SECONDS
        self.snapshot = self.context.gallery.snapshot  # whoever it lacks is a newcomer to the recheck
        with suppress(EdgedError):
            for subject in subjects:
                if not self.add(subject) or time.monotonic() > deadline:
                    break

    def fetch(self, ids: Iterable[int]) -> dict[int, StoredPrint]:
        wanted = list(ids)
        drafted = {print_id: self._prints[~print_id] for print_id in wanted if print_id < 0}
        return drafted | self.context.gallery.fetch(print_id for print_id in wanted if print_id >= 0)

    def add(self, request: Store) -> bool:
        """Drafts the subject and returns True, unless anything about them is out of the ordinary."""
        context = self.context
        if context.find(request.subject) or request.pin:
            return False
        probes = usable(request, [prepared_probe(each, source) for source, each in enumerate(request.prints)], context)
        plan = plan_of(request, probes, None, context)
        record = plan.record
        if record.name in self._names or not self._cards.isdisjoint(record.cards):
            return False
        require_own_spelling(record.groups, self._groups)
        if plan.former or (record.suspended and context.groups is not None):
            return False
        checked = [] if request.allow_duplicate else plan.probes
        if any(duplicates(Holders(record, self, self.snapshot, context.watch), checked)):
            return False
        facts = replace(context.facts, op="store", subject=record.id, note=request.mode, changes=changes(None, record))
        change = replace(plan.change(context), events=[facts.event(record.enrolled_at)])
        if context.basis is not self.snapshot.basis:
            return False
        if change.columns:
            ids = ~np.arange(len(self._prints), len(self._prints) + len(change.prints))
            rows = replace(change.columns, ids=ids, owners=np.full(len(ids), record.id, np.uint64))
            # The memberships are shared with the live snapshots, which alone may add to them.
            plain = replace(record, groups=(), suspended=False)
            self.snapshot = self.snapshot.changed(rows, rows[:0], {}, {record.id: plain})
            self._prints += change.prints
        self._names.add(record.name)
        self._cards.update(record.cards)
        self._groups.update(record.groups)
        self.changes.append(change)
        self.checked.append((record, checked))
        return True


def store_many(request: StoreMany, context: RequestContext) -> StoredMany:
    """Stores the subjects up to the first that `store` might refuse. Sent to `store` alone, that one gets a reason."""
    draft = Draft(context)
    with search_then_lock(partial(draft.fill, request.subjects), context) as recheck, context.watch("store"):
        sound = []
        with suppress(BadRequestError, DuplicateError):
            for change, (record, probes) in zip(draft.changes, draft.checked, strict=True):
                if (
                    context.find(record.name)
                    or context.basis is not draft.snapshot.basis
                    or any(recheck(record, probes))
                ):
                    break
                require_no_clash(change, context.shared, context.groups)
                sound.append(change)
        if sound:
            with context.gallery.transaction() as transaction:
                transaction.commit(Change.joined(sound))
            note_read(zip((change.records[0] for change in sound), request.subjects, strict=False), context)
    return {"stored": len(sound)}
