"""Makes a restored gallery, which is still the backup's as it was, what the plan of the restore says."""

import time
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from edged.access.timetable import MARK, Timetable
from edged.engine.subjects.fields import changes
from edged.extraction.model import Model
from edged.gallery import files
from edged.gallery.change import Change
from edged.gallery.contents import Contents
from edged.gallery.gallery import Gallery
from edged.gallery.history import History, name_hash
from edged.gallery.indexing import indexed
from edged.gallery.record import Record
from edged.gallery.stored_print import StoredPrint
from edged.index.columns import Columns
from edged.jobs.restoring.planning import RestorePlan

AT_ONCE = 50
"""People in one commit, whose prints are all in memory for it."""


def amend(new: Path, key: Path | None, saved: Contents, plan: RestorePlan) -> None:
    if plan.forgets_leavers:
        files.set_aside(new / files.WITHDRAWALS)
    with closing(Gallery(new, Model.default(), create=False, key=key)) as gallery:
        gallery.withdrawals.save(_joined_histories(saved, plan))
        if plan.hours:
            stored = Timetable.unpacked(gallery.mark(MARK))
            with gallery.transaction() as transaction:
                transaction.commit(Change(marks={MARK: replace(stored, hours={**stored.hours, **plan.hours}).packed()}))
        amendments = (_amendment(name, *amended, gallery) for name, amended in plan.amended.items())
        removals = (Change(gone=[record.id]) for record in map(gallery.named, plan.stay_removed) if record)
        waiting = chain(removals, amendments)
        while batch := list(islice(waiting, AT_ONCE)):
            with gallery.transaction() as transaction:
                transaction.commit(Change.joined(batch))


def _joined_histories(backup: Contents, plan: RestorePlan) -> dict[int, History]:
    """All that either gallery has withdrawn stays known. What sheets last said goes back with the records."""
    histories = dict(backup.histories)
    for subject, own in plan.histories.items():
        saved = histories.get(subject, History())
        if subject in backup.records:
            histories[subject] = replace(saved.joined(own), absorbed=saved.absorbed)
        else:  # if something was withdrawn from somebody who is lost, the sheet that enrolled them must not do so again
            name = {own.name} if own.name else set()
            histories[subject] = replace(own.joined(saved), given_up=own.given_up | saved.given_up | name, read={})
    for record in plan.lost:
        if record.suspended:
            own = histories.get(record.id, History())
            histories[record.id] = replace(own, given_up=own.given_up | {name_hash(record.name)})
    return histories


def _amendment(name: str, amended: Record, prints: list[StoredPrint] | None, gallery: Gallery) -> Change:
    held = gallery.named(name)
    assert held
    record = replace(amended, id=held.id)
    now = max(time.time(), record.changed_at + 0.001)
    event = {"time": now, "op": "amend", "device": "local", "outcome": "ok", "subject": record.id, "reason": "restore"}
    change = Change(records=[replace(record, changed_at=now)], events=[event | {"changes": changes(held, record)}])
    if prints is None:
        return change
    again = [indexed(stored._replace(owner=record.id), gallery.snapshot.basis) for stored in prints]
    return replace(
        change,
        prints=[stored for stored, _ in again],
        columns=Columns.joined([row for _, row in again]) if again else None,
        removed=gallery.snapshot.holdings([record.id])[record.id],
    )
