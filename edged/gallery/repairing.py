"""Mends what `check` found: files from their spare parts, and prints from a backup."""

import time
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from edged.api.errors import StorageError
from edged.core.progress import Progress, quietly
from edged.extraction.model import Model
from edged.gallery import files, format1, locks, opening, replacing
from edged.gallery.change import Change
from edged.gallery.checking import check
from edged.gallery.gallery import Gallery
from edged.gallery.history_file import HistoryFile
from edged.gallery.indexing import indexed
from edged.gallery.reader import Reader
from edged.gallery.root import require
from edged.gallery.salvaging import salvage
from edged.gallery.segment import by_segment
from edged.gallery.store import Store
from edged.gallery.stored import Stored
from edged.gallery.withdrawals import Withdrawals
from edged.index.columns import Columns


@dataclass
class Repair:
    mended: int = 0
    """Faults that were put right with no loss, prints apart."""
    given_up: list[str] = field(default_factory=list)
    """Files that were lost, or whose last change was."""
    restored: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    """The subject of each print that was taken from the backup, and of each that was deleted."""


def repair(
    folder: Path,
    key: Path | None,
    backup: Reader | None = None,
    *,
    accept_loss: bool = False,
    progress: Progress = quietly,
) -> Repair:
    """A damaged print is deleted, unless there is a backup: then one that it lacks stays for another try."""
    done = Repair()
    with files.storage_errors(folder):
        require(folder)
        with locks.own(folder):
            replacing.settle(folder)
            if format1.holds(folder):
                opening.root_of(folder, key)
            report = check(folder, key, progress)
            root = opening.root_of(folder, key)
            if report.unreadable:
                if not accept_loss:
                    fault = next(iter(report.unreadable.values())).partition(". Run")[0]
                    advice = "That cannot be mended. Restore a backup, or add --accept-loss to go on without it."
                    raise StorageError(f"{fault}. {advice}", reason="damaged")
                salvage(Reader(folder, key), set(report.unreadable), progress)
                done.given_up = [str(files.segment_path(folder, number)) for number in report.unreadable]
                root = opening.root_of(folder, key)
                report = check(folder, key, progress)
            with closing(Store(folder, root, crashed=bool(report.flawed))) as store:
                for number in report.flawed:
                    store.rewrite(store.segments[number])
                if report.lost_withdrawals or backup:
                    Withdrawals(store).mend(HistoryFile(backup.folder, backup.seal) if backup else None)
            done.mended = len(report.problems) - len(by_segment(report.damaged)) - report.lost_withdrawals
        holdings = Reader(folder, key).listing().holdings if report.damaged else None
    if holdings is None:
        return done
    with closing(Gallery(folder, Model.default(), create=False, key=key)) as gallery:
        saved = backup.fetch(report.damaged) if backup else {}
        damaged = set(report.damaged)
        for print_id, owner, finger in holdings.tolist():
            if print_id in damaged:
                # After a restore an id can be given out again, so the id alone does not make it the same print.
                stored = saved.get(print_id)
                stored = stored if stored and (stored.owner, stored.finger) == (owner, finger) else None
                if stored or not backup:
                    (done.restored if stored else done.dropped).append(_replace(gallery, print_id, owner, stored))
    return done


def _replace(gallery: Gallery, print_id: int, owner: int, saved: Stored | None) -> str:
    """The record stays even if no print does, so that the person can be enrolled again with it."""
    person = gallery.person(owner)
    assert person is not None
    prints: list[Stored] = []
    columns: Columns | None = None
    if saved:
        stored, columns = indexed(saved, gallery.snapshot.basis)
        prints.append(stored)
    changed = replace(person, changed_at=time.time())
    event = {"time": changed.changed_at, "op": "repair", "device": "local", "outcome": "ok", "subject": owner}
    event["reason"] = "print_restored" if saved else "print_dropped"
    with gallery.transaction() as transaction:
        transaction.commit(Change(people=[changed], prints=prints, columns=columns, removed=[print_id], events=[event]))
    return person.name
