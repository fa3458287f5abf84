"""Reads every byte that a gallery relies on, and reports what is wrong."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edged.api.errors import StorageError
from edged.core.progress import Progress, quietly
from edged.gallery import files, format1, locks
from edged.gallery.history_file import HistoryFile, sound_header
from edged.gallery.reader import Reader, everybody
from edged.gallery.root import Root
from edged.gallery.segment import by_segment
from edged.gallery.withdrawals import WITHDRAWALS_MARK


@dataclass
class Report:
    subjects: int = 0
    prints: int = 0
    unerased: int = 0
    """Removed prints and outdated records that are still on disk."""
    encrypted: bool = False
    problems: list[str] = field(default_factory=list)
    unreadable: dict[int, str] = field(default_factory=dict)
    """The segments that keep the gallery from opening, and why. With any, nothing is counted."""
    flawed: set[int] = field(default_factory=set)
    """The segments that a rewrite mends with no loss."""
    damaged: list[int] = field(default_factory=list)
    """The ids of the prints that cannot be read."""
    damaged_subjects: list[str] = field(default_factory=list)
    had_withdrawals: bool = False
    lost_withdrawals: bool = False
    """Whether the gallery has had a file of withdrawals, and whether that is damaged or missing."""


def check(folder: Path, key: Path | None = None, progress: Progress = quietly) -> Report:
    """Raises if the root cannot be read."""
    if format1.holds(folder):
        return _check_people(folder, progress)
    reader = Reader(folder, key)
    report = Report(encrypted=reader.root.keyring.encrypted)
    for path in (folder / files.ROOT, folder / files.SPARE_ROOT):
        try:
            with files.storage_errors(path), locks.at_rest(folder):
                Root.read_file(path, key, folder)
        except StorageError:
            report.problems.append(f"{path} is damaged, and its other copy is sound.")
    held = [np.empty(0, np.int64)]
    removed: set[int] = set()
    for number in progress(reader.numbers, len(reader.numbers), "Checking"):
        try:
            held += _check_segment(reader, number, report, removed)
        except StorageError as error:
            if error.reason != "damaged":
                raise
            report.unreadable[number] = error.message
            report.problems.append(error.message)
    withdrawals = HistoryFile(folder, reader.seal)
    if (report.had_withdrawals or withdrawals.path.exists()) and not sound_header(withdrawals):
        report.lost_withdrawals = True
        report.problems.append(f"{withdrawals.path} is damaged or missing.")
    if not report.unreadable:
        report.unerased = int(np.isin(np.concatenate(held), list(removed)).sum())
        _count(reader, report)
    return report


def verified(folder: Path, key: Path | None, progress: Progress = quietly, origin: Path | None = None) -> Report:
    """Raises unless the gallery can be opened. If `folder` is a fresh copy, messages name its `origin`."""
    report = check(folder, key, progress)
    for problem in report.unreadable.values():
        raise StorageError(problem.replace(str(folder), str(origin or folder)), reason="damaged")
    report.problems = [problem.replace(str(folder), str(origin or folder)) for problem in report.problems]
    return report


def _check_segment(reader: Reader, number: int, report: Report, removed: set[int]) -> list[np.ndarray]:
    """Returns the ids of its prints and cards."""
    with reader.segment(number) as segment:
        ids = segment.holdings()["id"]
        _, trailers = segment.cards()
        report.damaged += segment.packed(ids.tolist())[1]
        removed.update(segment.header.removed)
        report.had_withdrawals |= WITHDRAWALS_MARK in segment.header.marks
        for stamp in segment.header.stamps:
            segment.columns(stamp)
        segment.changes()
        segment.read_spares()
        if reader.witness.version(number) is None:
            report.problems.append(f"{reader.witness.path} is damaged, which loses nothing.")
        if segment.flawed:
            report.flawed.add(number)
            report.problems.append(f"{segment.path} is damaged in a part that can be mended.")
    return [ids, trailers["entry"]]


def _count(reader: Reader, report: Report) -> None:
    listing = reader.listing()
    report.subjects, report.prints = len(listing.cards), len(listing.holdings)
    damaged = listing.holdings[np.isin(listing.holdings["id"], report.damaged)]
    report.damaged = damaged["id"].tolist()
    if report.damaged:
        report.damaged_subjects = sorted(person.name for person in reader.people(damaged["owner"].tolist()).values())
    for number, ids in by_segment(report.damaged).items():
        path = files.segment_path(reader.folder, number)
        report.problems.append(f"{path} is damaged: {len(ids):,} of its prints cannot be read.")


def _check_people(folder: Path, progress: Progress) -> Report:
    """Of a gallery that is not converted yet, only what a conversion would read matters."""
    count, people = everybody(folder)
    report = Report(count)
    for person, prints, unreadable in progress(people, count, "Checking"):
        report.prints += len(prints) + unreadable
        if unreadable:
            report.damaged_subjects.append(person.name)
    if report.damaged_subjects:
        report.problems.append(f"{folder} is damaged: some of its prints cannot be read.")
    return report
