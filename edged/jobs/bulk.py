"""Enrols a folder or a manifest. An executor extracts the files, and this process stores them in the order listed.

Nothing records the progress but the gallery: a file whose digest it already holds is passed over.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from edged.api.errors import EdgedError, ExistsError, NotFoundError, TooLargeError
from edged.api.operations import Operations
from edged.api.requests import MOST_ENROLLED, Extracted, Print
from edged.api.wire import Mode
from edged.formats.sheets.manifest import Row
from edged.formats.sheets.personnel import filled
from edged.jobs import Executor, open_executor
from edged.jobs.loading import FILES_A_TASK, load
from edged.jobs.storing import SUBJECT_FAULTS, Applicant, Entry, store, store_all, was_removed

__all__ = ["Entry", "enroll_rows", "extractors", "refusals"]

FORKED_FROM = 200
"""Number of files from which processes are forked. Fewer are done before processes would pay for their start."""
LARGE_GALLERY = 200_000
"""Number of prints from which the check for duplicates takes longer than extraction."""


def extractors(files: int, scheduler: str | None) -> Executor:
    """The executor for `enroll_rows`. Open it before the gallery."""
    if scheduler or files < FORKED_FROM:
        return open_executor(scheduler)

    from edged.engine.warming import warm_up_extraction
    from edged.index.columns import Basis
    from edged.jobs.forked import ForkedExecutor

    warm_up_extraction(Basis.default())
    return ForkedExecutor()


def enroll_rows(
    gallery: Operations,
    jobs: Executor | None,
    rows: Sequence[Row],
    defaults: dict[str, Any],
    mode: Mode,
    allow_duplicate: bool,
    *,
    min_quality: int | None = None,
    record: Mapping[str, Any] | None = None,
    removed_too: bool = False,
) -> Iterator[Entry]:
    """Yields each file once it is on disk or refused, a subject's files together.

    `defaults` are fields for the prints whose rows lack them, and `record` likewise for the subjects.
    A `record` that ends suspensions also lets the rows give back what was withdrawn.
    With no `jobs` the gallery extracts the files, which is all that an enroller may ask of it.
    """
    subjects = defaultdict(list)
    for row in rows:
        subjects[row.subject].append(row)
    applicants: Iterator[Applicant] = (
        _plan(gallery, own, defaults, mode, record or {}, removed_too) for own in subjects.values()
    )
    options = {"allow_duplicate": allow_duplicate, "min_quality": min_quality, "removed_too": removed_too}
    options |= {"from_file": True, "reinstate": (record or {}).get("suspended") is False}
    if jobs:
        if gallery.info()["prints"] >= LARGE_GALLERY:
            jobs.lend_cores()
        for applicant in store_all(gallery, _extracted(applicants, defaults, jobs), **options):
            yield from applicant.entries
        return
    for applicant in _loaded(applicants, defaults):
        store(gallery, applicant, **options)
        yield from applicant.entries


def refusals(entries: Iterable[Entry]) -> list[tuple[EdgedError, list[Entry]]]:
    """Each refusal once, with the files that it struck."""
    struck: dict[EdgedError, list[Entry]] = {}
    for entry in entries:
        if entry.error:
            struck.setdefault(entry.error, []).append(entry)
    return list(struck.items())


def _plan(
    gallery: Operations,
    rows: list[Row],
    defaults: dict[str, Any],
    mode: Mode,
    record: Mapping[str, Any],
    removed_too: bool,
) -> Applicant:
    """Decides by digests alone which of one subject's files need extracting."""
    subject = rows[0].subject
    applicant = Applicant([Entry(row) for row in rows], "new", filled(rows[0].record, record))
    try:
        if len(rows) > MOST_ENROLLED:
            raise TooLargeError(
                f"A subject has at most {MOST_ENROLLED} prints. If these are several people's, enrol their own folder.",
                reason="too_many_prints",
            )
        applicant.held = gallery.get(subject)
    except NotFoundError:
        applicant.is_returning = removed_too and was_removed(gallery, subject, _digests(rows, defaults))["removed"]
        return applicant
    except SUBJECT_FAULTS as error:
        applicant.refuse(error)
        return applicant
    stored = applicant.held_digests
    digests = _digests(rows, defaults)
    applicant.is_held = not stored.isdisjoint(digests) or was_removed(gallery, subject, digests)["removed"]
    applicant.suspend = record.get("suspended") is True and "suspended" not in rows[0].record
    if mode == "new" and not applicant.is_held:
        message = f"{subject} is enrolled with other prints. Use --mode add or --mode replace if it is the same person."
        unchanged = " Their record is left as it is, too." if applicant.record else ""
        applicant.refuse(ExistsError(message + unchanged, reason="name_in_use"))
    elif mode not in ("new", "add") and not stored <= set(digests):
        applicant.mode = mode
    else:  # nothing is to go, and a file in common shows that this is the person enrolled
        applicant.mode = "add"
        for entry, digest in zip(applicant.entries, digests, strict=True):
            entry.known = digest in stored
    return applicant


def _digests(rows: list[Row], defaults: dict[str, Any]) -> list[str | None]:
    return [getattr(load(row, defaults), "digest", None) for row in rows]


def _loaded(applicants: Iterable[Applicant], defaults: dict[str, Any]) -> Iterator[Applicant]:
    for applicant in applicants:
        for entry in applicant.entries:
            if source := _read(entry, defaults):
                entry.prints = [source]
        yield applicant


def _extracted(applicants: Iterable[Applicant], defaults: dict[str, Any], jobs: Executor) -> Iterator[Applicant]:
    """Files are read as the executor asks for them, and only their bytes go to it: no name and no record."""
    waiting: deque[tuple[Applicant, Entry]] = deque()

    def sources() -> Iterator[Print | None]:
        for applicant in applicants:
            for entry in applicant.entries:
                waiting.append((applicant, entry))
                yield _read(entry, defaults)

    for result in jobs.map(_extract, sources(), batch=FILES_A_TASK):
        applicant, entry = waiting.popleft()
        if isinstance(result, EdgedError):
            entry.error = result
        else:
            entry.prints, entry.skipped = result
        if entry is applicant.entries[-1]:
            yield applicant


def _read(entry: Entry, defaults: dict[str, Any]) -> Print | None:
    if entry.known or entry.error:
        return None
    source = load(entry.row, defaults)
    if isinstance(source, Print):
        return source
    entry.error = source
    return None


def _extract(source: Print | None) -> tuple[list[Extracted], list[str]] | EdgedError:
    if source is None:
        return [], []

    from edged.engine import prepare

    skipped: list[str] = []
    try:
        return prepare(source, skipped), skipped
    except EdgedError as error:
        error.details.pop("print", None)
        return error.with_traceback(None)
    except Exception as error:  # or one odd file would stop every run of the job at the same place
        return EdgedError(f"Extraction failed with {type(error).__name__}, which is a bug in edged.")
