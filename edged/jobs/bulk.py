"""Enrols a folder or a sheet. An executor extracts the files, and this process stores the people in the order listed.

Nothing records the progress but the gallery: a file whose digest it already holds is passed over.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from edged.api.errors import EdgedError, ExistsError, ForbiddenError, NotFoundError, TooLargeError
from edged.api.names import require_own_spelling
from edged.api.operations import Operations
from edged.api.requests import MOST_ENROLLED, Extracted, Print
from edged.api.wire import Mode, Role
from edged.formats.sheets.person import Person
from edged.formats.sheets.personnel import filled
from edged.formats.sheets.row import Row
from edged.formats.sheets.spellings import refuse_rarer_spellings
from edged.jobs import Executor, open_executor
from edged.jobs.applicant import Applicant, Entry
from edged.jobs.loading import FILES_A_TASK, load
from edged.jobs.storing import SUBJECT_FAULTS, store, store_all, was_removed

FORKED_FROM = 200
"""Number of files from which processes are forked. Fewer are done before processes would pay for their start."""
LARGE_GALLERY = 200_000
"""Number of prints from which the check for duplicates takes longer than extraction."""


def extractors(files: int, scheduler: str | None) -> Executor:
    """The executor for `enroll_people`. Open it before the gallery."""
    if scheduler or files < FORKED_FROM:
        return open_executor(scheduler)

    from edged.engine.warming import warm_up_extraction
    from edged.index.columns import Basis
    from edged.jobs.forked import ForkedExecutor

    warm_up_extraction(Basis.default())
    return ForkedExecutor()


def enroll_people(
    gallery: Operations,
    jobs: Executor | None,
    people: Sequence[Person],
    defaults: dict[str, Any],
    mode: Mode,
    allow_duplicate: bool,
    *,
    min_quality: int | None = None,
    record: Mapping[str, Any] | None = None,
    removed_too: bool = False,
) -> Iterator[Applicant]:
    """Yields each person once they are on disk or refused.

    `defaults` are fields for the prints whose rows lack them, and `record` likewise for the people.
    A `record` that ends suspensions also lets the rows give back what was withdrawn.
    With no `jobs` the gallery extracts the files, which is all that an enroller may ask of it.
    """
    least_role: Role = "operator" if allow_duplicate or jobs else "enroller"
    check_sheet(gallery, people, least_role, (record or {}).get("groups") or ())
    applicants: Iterator[Applicant] = (
        _plan(gallery, each, defaults, mode, record or {}, removed_too) for each in people
    )
    options = {"allow_duplicate": allow_duplicate, "min_quality": min_quality, "removed_too": removed_too}
    options |= {"from_file": True, "reinstate": (record or {}).get("suspended") is False}
    if not jobs:
        for applicant in _loaded(applicants, defaults):
            store(gallery, applicant, **options)
            yield applicant
        return
    if gallery.info()["prints"] >= LARGE_GALLERY:
        jobs.lend_cores()
    if any(person.rows for person in people):
        applicants = _extracted(applicants, defaults, jobs)
    yield from store_all(gallery, applicants, **options)


def check_sheet(gallery: Operations, people: Sequence[Person], least_role: Role, common: Sequence[str]) -> None:
    """Refuses the people who misspell a group.

    A key that could store no row is one error, and not one for each. So is a slip in the options' `common` groups.
    """
    if (role := gallery.info()["role"]) not in ("operator", least_role):
        raise ForbiddenError(f"This needs a key with the {least_role} role, and not the {role} role.", reason="role")
    if common or any(person.record.get("groups") for person in people):
        in_use = [each["group"] for each in gallery.groups()["groups"]]
        require_own_spelling(common, in_use)
        refuse_rarer_spellings(people, [*in_use, *common])


def _plan(
    gallery: Operations,
    person: Person,
    defaults: dict[str, Any],
    mode: Mode,
    record: Mapping[str, Any],
    removed_too: bool,
) -> Applicant:
    """Finds who has the person's name, and decides by digests alone which of their files need extracting."""
    applicant = Applicant.of(person, filled(person.record, record))
    subject, rows = person.subject, person.rows
    applicant.suspend = record.get("suspended") is True and "suspended" not in person.record
    if not subject:
        return applicant
    if len(rows) > MOST_ENROLLED:
        message = (
            f"A subject has at most {MOST_ENROLLED} prints. If these are several people's, enrol their own folder."
        )
        applicant.refuse(TooLargeError(message, reason="too_many_prints"))
    try:
        applicant.held = gallery.get(subject)
    except NotFoundError:
        if removed_too and not applicant.errors:
            applicant.is_returning = was_removed(gallery, subject, _digests(rows, defaults))["removed"]
        return applicant
    except SUBJECT_FAULTS as error:
        if not applicant.errors:
            applicant.refuse(error)
        return applicant
    if applicant.errors or not rows:  # with no print to go by, the name alone says who is meant
        applicant.mode, applicant.is_held = "add", not applicant.errors
        return applicant
    stored = {each["digest"] for each in applicant.held["prints"]}
    digests = _digests(rows, defaults)
    applicant.is_held = not stored.isdisjoint(digests) or was_removed(gallery, subject, digests)["removed"]
    if mode == "new" and stored and not applicant.is_held:
        message = f"{subject} is enrolled with other prints. Use --mode add or --mode replace if it is the same person."
        applicant.refuse(ExistsError(message, reason="name_in_use"))
    elif mode not in ("new", "add") and not stored <= set(digests):
        applicant.mode = mode
    else:  # nothing is to go, and they have no print yet or a file in common shows that this is the person enrolled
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
    waiting: deque[tuple[Applicant, Entry | None]] = deque()

    def sources() -> Iterator[Print | None]:
        for applicant in applicants:
            for entry in applicant.entries:
                waiting.append((applicant, entry))
                yield _read(entry, defaults)
            if not applicant.entries:  # it keeps its place in the order
                waiting.append((applicant, None))
                yield None

    for result in jobs.map(_extract, sources(), batch=FILES_A_TASK):
        applicant, entry = waiting.popleft()
        if entry and isinstance(result, EdgedError):
            entry.error = result
        elif entry and isinstance(result, tuple):
            entry.prints, entry.skipped = result
        if not entry or entry is applicant.entries[-1]:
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
