"""Mends what `check` found: the file by writing it again, and records and prints from a backup."""

import time
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from edged.api.errors import StorageError
from edged.api.fleet import WAY_BACK, is_bound
from edged.core.progress import Progress, quietly
from edged.extraction.model import Model
from edged.gallery import files, opening
from edged.gallery.change import Change
from edged.gallery.contents import Contents
from edged.gallery.folder import require
from edged.gallery.gallery import Gallery
from edged.gallery.indexing import indexed
from edged.gallery.maintenance.checking import check
from edged.gallery.reader import Reader
from edged.gallery.record import Record
from edged.gallery.store import locks, replacing
from edged.gallery.store.records import PREFIX_BYTES
from edged.gallery.store.schema import random_name
from edged.gallery.stored_print import StoredPrint
from edged.index.columns import Columns


@dataclass
class Repair:
    mended: int = 0
    """Faults that were put right with no loss, prints and records apart."""
    given_up: list[str] = field(default_factory=list)
    """Files of which a part, or the last change, was lost."""
    restored: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    """The subject of each print that was taken from the backup, and of each that was deleted."""
    records_restored: list[str] = field(default_factory=list)
    """The subjects whose records the backup has exactly as they were."""
    suspended: list[str] = field(default_factory=list)
    """The subjects whose latest records are lost, and who stay suspended until an operator has looked at them."""


def repair(
    folder: Path,
    key: Path | None,
    backup: Reader | None = None,
    *,
    accept_loss: bool = False,
    progress: Progress = quietly,
) -> Repair:
    """What is damaged is given up, unless there is a backup: then what that lacks stays for another try."""
    with files.storage_errors(folder):
        require(folder)
        with locks.own(folder):
            opening.prepare(folder, key)
            report = check(folder, key, progress)
            done = Repair(report.mendable)
            if report.unreadable:
                _require_consent(folder, report.unreadable, accept_loss)
                done.given_up = [str(folder / files.DATABASE)]
            if report.unreadable or report.has_bad_pages:
                changes = {"epoch": random_name()} if report.unreadable else {}
                with replacing.replacement(folder) as new, Reader(folder, key, accept_loss=accept_loss) as reader:
                    Contents(reader).copy(new, reader.keyring, progress, **changes)
    if report.problems or backup:
        with closing(Gallery(folder, Model.default(), create=False, key=key)) as gallery:
            gallery.fetch(report.damaged)  # which quarantines them
            if backup:
                _take_from(Contents(backup), gallery, done)
            else:
                _give_up(gallery, done)
    return done


def _require_consent(folder: Path, problem: str, accept_loss: bool) -> None:
    if not accept_loss:
        advice = "That cannot be mended. Restore a backup, or add --accept-loss to go on without it."
        raise StorageError(f"{problem.partition('. R')[0]}. {advice}", reason="damaged")
    if is_bound(folder):
        raise StorageError(
            "This is the head of a fleet, so whoever was lost would be erased from every door, which may"
            f" hold the last copy of them. Nothing was given up. {WAY_BACK} To accept the loss on the doors too, run"
            " `edged fleet adopt`, and then this command again.",
            reason="damaged",
        )


def _give_up(gallery: Gallery, done: Repair) -> None:
    """A record stays even if no print does, so that the person can be enrolled again with it."""
    for subject in gallery.lost_records:
        done.suspended.append(_commit(gallery, _person(gallery, subject), "record_lost"))
    for print_id in sorted(gallery.damaged):
        subject, _, _ = gallery.described(print_id)
        done.dropped.append(_commit(gallery, _person(gallery, subject), "print_dropped", print_id))


def _take_from(backup: Contents, gallery: Gallery, done: Repair) -> None:
    """A subject's sequence tells whether they have changed since the backup, so it is read before any commit."""
    damaged = {print_id: gallery.described(print_id) for print_id in sorted(gallery.damaged)}
    subjects = {*gallery.lost_records, *(subject for subject, _, _ in damaged.values())}
    saved = {subject: backup.record(subject) for subject in subjects & backup.records.keys() - {*backup.lost_records}}
    unchanged = {each for each, record in saved.items() if record.sequence == _person(gallery, each).sequence}
    if backup.state.histories_name != gallery.withdrawals.name:
        gallery.withdrawals.take_from(backup.histories)
    for subject in saved.keys() & gallery.lost_records:
        stand_in, record = _person(gallery, subject), saved[subject]
        is_exact = subject in unchanged and (record.groups, record.erase_at) == (stand_in.groups, stand_in.erase_at)
        has_name = is_exact or (len(record.name.encode()) > PREFIX_BYTES and record.name.startswith(stand_in.name))
        if not (has_name and gallery.named(record.name) in (None, stand_in)):
            record = replace(record, name=stand_in.name)
        if is_exact:
            done.records_restored.append(_commit(gallery, record, "record_restored"))
        else:
            record = replace(record, groups=stand_in.groups, erase_at=stand_in.erase_at, suspended=True)
            done.suspended.append(_commit(gallery, record, "record_lost"))
    for print_id, (subject, finger, digest) in damaged.items():
        if print_id in gallery.damaged and subject not in gallery.lost_records:
            held = {stored.template for stored in gallery.prints_of(subject)[0]}
            # A print that was damaged before its conversion has no digest to be known by.
            alike = (
                indexed(stored, gallery.snapshot.basis)
                for stored in backup.prints_of(subject)
                if ((stored.finger, stored.digest) == (finger, digest) if digest else subject in unchanged)
            )
            if found := [each for each in alike if each[0].template not in held][: None if not digest else 1]:
                done.restored.append(_commit(gallery, _person(gallery, subject), "print_restored", print_id, found))


def _person(gallery: Gallery, subject: int) -> Record:
    record = gallery.record(subject)
    assert record is not None
    return record


def _commit(
    gallery: Gallery,
    record: Record,
    reason: str,
    removed: int | None = None,
    added: list[tuple[StoredPrint, Columns]] | None = None,
) -> str:
    now = max(time.time(), record.changed_at + 0.001)
    change = Change(
        records=[replace(record, changed_at=now)],
        prints=[stored for stored, _ in added or ()],
        columns=Columns.joined([row for _, row in added]) if added else None,
        removed=[] if removed is None else [removed],
        events=[
            {"time": now, "op": "repair", "device": "local", "outcome": "ok", "subject": record.id, "reason": reason}
        ],
        mends=True,
    )
    with gallery.transaction() as transaction:
        transaction.commit(change)
    return record.name
