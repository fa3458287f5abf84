"""Reads every byte that a gallery relies on, and reports what is wrong."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from edged.api.errors import StorageError
from edged.core import sqlite
from edged.core.progress import Progress, quietly
from edged.gallery import files
from edged.gallery.contents import Contents, at_one_moment
from edged.gallery.reader import Reader
from edged.gallery.store import prints


@dataclass
class Report:
    subjects: int = 0
    prints: int = 0
    unerased: int = 0
    """Removed prints that are still on disk."""
    encrypted: bool = False
    problems: list[str] = field(default_factory=list)
    unreadable: str | None = None
    """Why the gallery cannot be used or mended as it is. Nothing is counted then."""
    has_bad_pages: bool = False
    mendable: int = 0
    """How many of the problems can be put right with no loss."""
    damaged: list[int] = field(default_factory=list)
    """The ids of the prints that cannot be read."""
    damaged_subjects: list[str] = field(default_factory=list)
    """Whose those are."""
    lost_records: list[str] = field(default_factory=list)
    """The subjects whose records cannot be read, by as much of their names as is known."""


def check(folder: Path, key: Path | None = None, progress: Progress = quietly) -> Report:
    try:
        with Reader(folder, key, progress) as reader:
            return at_one_moment(reader, lambda contents: verified(contents, progress))
    except StorageError as error:
        if error.reason != "damaged":
            raise
        return Report(problems=[error.message], unreadable=error.message)


def verified(contents: Contents, progress: Progress = quietly) -> Report:
    """Raises unless the gallery can be used."""
    contents.require_whole()
    for _ in contents.templates(progress, "Checking"):
        pass
    reader = contents.reader
    is_sound = False
    with suppress(*sqlite.DAMAGE):
        is_sound = reader.database.pragma("integrity_check", 1) == "ok"
    reader.end_moment()
    report = report_of(contents, has_bad_pages=not is_sound)
    report.unerased = len(prints.removed(reader.database))
    return report


def report_of(contents: Contents, *, has_bad_pages: bool = False) -> Report:
    """Once the templates have been read."""
    reader, damaged = contents.reader, set(contents.damaged_prints)
    owners = {subject for print_id, subject, *_ in contents.prints if print_id in damaged} if damaged else set()
    report = Report(
        len(contents.records),
        len(contents.prints),
        encrypted=reader.keyring.encrypted,
        has_bad_pages=has_bad_pages or bool(contents.damaged_tables) or (reader.folder / files.FAULT).exists(),
        damaged=contents.damaged_prints,
        damaged_subjects=sorted(contents.record(subject).name for subject in owners),
        lost_records=sorted(contents.record(subject).name for subject in contents.lost_records),
    )
    report.problems = [f"{path} is damaged, and its other copy is sound." for path in reader.unsound_headers]
    path = reader.folder if reader.earlier_format else reader.path
    losses = [f"{len(damaged):,} of its prints cannot be read"] if damaged else []
    losses += [f"{len(report.lost_records):,} of its records cannot be read"] if report.lost_records else []
    losses += ["part of its record of removals cannot be read"] if "histories" in contents.damaged_tables else []
    if report.has_bad_pages and not losses:
        report.problems.append(f"{path} is damaged in a part that can be mended.")
    report.mendable = len(report.problems)
    report.problems += [f"{path} is damaged: {loss}." for loss in losses]
    return report
