"""Enrols a folder or a manifest. An executor extracts the files, and this process stores them in the order listed.

Nothing records the progress but the gallery: a file whose digest it already holds is passed over.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from edged.api.errors import (
    BadRequestError,
    DuplicateError,
    EdgedError,
    ExistsError,
    MismatchError,
    NotFoundError,
    TooLargeError,
)
from edged.api.operations import Operations
from edged.api.requests import MOST_ENROLLED, Extracted, Print, validated
from edged.api.wire import Mode
from edged.formats.manifest import Row
from edged.jobs import Executor

FILES_A_TASK = 16
"""On a cluster: enough work to hide what Dask spends on a task."""
SUBJECT_FAULTS = (BadRequestError, DuplicateError, ExistsError, MismatchError, TooLargeError)
"""These refuse one subject. Any other error from the gallery, such as a full disk, ends the job."""


@dataclass(eq=False)
class Entry:
    """One file on its way to the gallery."""

    row: Row
    mode: Mode
    """How its subject is to be stored, given what the gallery holds."""
    source: Print | None = None
    extracted: list[Extracted] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """Its parts that are not usable single fingers."""
    known: bool = False
    """Whether the gallery held it already."""
    error: EdgedError | None = None


def enroll_rows(
    gallery: Operations,
    jobs: Executor,
    rows: Sequence[Row],
    defaults: dict[str, Any],
    mode: Mode,
    allow_duplicate: bool,
) -> Iterator[Entry]:
    """Yields each file once it is on disk or refused. `defaults` are fields for the prints whose rows lack them."""
    subjects = defaultdict(list)
    for row in rows:
        subjects[row.subject].append(row)
    planned = (entry for own in subjects.values() for entry in _plan(gallery, own, defaults, mode))
    extracted = jobs.map(_extract, planned, batch=FILES_A_TASK)
    for own in subjects.values():
        entries = list(islice(extracted, len(own)))
        if usable := [entry for entry in entries if entry.extracted]:
            _store(gallery, usable, allow_duplicate)
        yield from entries


def _plan(gallery: Operations, rows: list[Row], defaults: dict[str, Any], mode: Mode) -> Iterator[Entry]:
    """One subject's files, read one at a time as the executor asks for them."""
    subject = rows[0].subject
    try:
        if len(rows) > MOST_ENROLLED:
            raise TooLargeError(f"{subject} has {len(rows):,} files, and a subject at most {MOST_ENROLLED} prints.")
        stored = {held["digest"] for held in gallery.get(subject)["prints"]}
    except NotFoundError:
        yield from (_read(row, defaults, "new") for row in rows)
        return
    except SUBJECT_FAULTS as error:
        yield from (Entry(row, mode, error=error) for row in rows)
        return
    digests = [entry.source and entry.source.digest for entry in (_read(row, defaults, mode) for row in rows)]
    if mode == "new" and stored.isdisjoint(digests):
        message = f"{subject} is enrolled with other prints. Use --mode add or --mode replace if it is the same person."
        yield from (Entry(row, mode, error=ExistsError(message)) for row in rows)
    elif mode == "replace" and stored != set(digests):
        yield from (_read(row, defaults, mode) for row in rows)
    else:  # a file in common shows that this is the person enrolled, so the others may join it
        for row, digest in zip(rows, digests, strict=True):
            yield Entry(row, "add", known=True) if digest in stored else _read(row, defaults, "add")


def _read(row: Row, defaults: dict[str, Any], mode: Mode) -> Entry:
    try:
        return Entry(row, mode, source=validated(Print, defaults | row.print()))
    except EdgedError as error:
        return Entry(row, mode, error=error)


def _extract(entry: Entry) -> Entry:
    if entry.source is None:
        return entry

    from edged.engine import prepare

    done = Entry(entry.row, entry.mode)
    try:
        done.extracted = prepare(entry.source, done.skipped)
    except EdgedError as error:
        done.error = error
    except Exception as error:  # or one odd file would stop every run of the job at the same place
        done.error = EdgedError(f"Extraction failed with {type(error).__name__}, which is a bug in edged.")
    return done


def _store(gallery: Operations, entries: list[Entry], allow_duplicate: bool) -> None:
    """A duplicate or a mismatch puts the person in doubt, not one file, so it refuses all the subject's new files."""
    prints = [extracted.model_dump() for entry in entries for extracted in entry.extracted]
    first = entries[0]
    try:
        gallery.call(
            "store", subject=first.row.subject, prints=prints, mode=first.mode, allow_duplicate=allow_duplicate
        )
    except SUBJECT_FAULTS as error:
        if (index := error.details.pop("print", None)) is not None and len(entries) > 1:
            paths = [entry.row.path for entry in entries for _ in entry.extracted]
            error.message = f"{first.row.subject} is refused for {paths[index].name}. {error.message}"
        for entry in entries:
            entry.error = error
