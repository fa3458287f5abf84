"""Stores the subjects of a bulk enrolment, and tells the faults of one file from those of the person."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any

from edged.api.errors import (
    BadRequestError,
    DuplicateError,
    EdgedError,
    ExistsError,
    ForbiddenError,
    MismatchError,
    NotFoundError,
    PoorQualityError,
    TooLargeError,
    UnreadableError,
)
from edged.api.operations import Operations, given
from edged.api.requests import Extracted
from edged.api.wire import Mode, Reply
from edged.jobs.applicant import Applicant, Entry

FILE_FAULTS = (BadRequestError, PoorQualityError, TooLargeError, UnreadableError)
"""Errors that refuse only one file, if they name a print."""
SUBJECT_FAULTS = (*FILE_FAULTS, DuplicateError, ExistsError, MismatchError, NotFoundError)
"""Errors that refuse one subject. Any other error from the gallery, such as a full disk, ends the job."""
BATCH_FILES = 32
"""Files in one commit. More would save little, and leave the extracting cores idle while they are checked."""
BATCH_PEOPLE = 256
"""People in one commit, which is all that `store_many` takes."""
BATCH_GROWTH = 8
"""How many times the last commit's people are offered next, so that each refusal does not cost a whole batch."""

_ADVICE = {
    "file": "A final _NUMBER in a file's name counts the presses of one finger. For different people, name the files "
    "as in EMP-1041.png or EMP_1041_1.png. For one person's different fingers, put them in a subfolder with that "
    "person's name. Or list the files in a manifest with the columns path and subject.",
    "folder": "A subfolder is one person. If this one holds several, enrol it as a folder of its own. "
    "If it is one person's, list the files in a manifest with the columns path and subject.",
}


def is_subject_fault(error: EdgedError) -> bool:
    """A row that this key may not store costs only its own person."""
    return isinstance(error, SUBJECT_FAULTS) or (
        isinstance(error, ForbiddenError) and error.reason in ("group", "role")
    )


def store_all(gallery: Operations, applicants: Iterable[Applicant], **options: Any) -> Iterator[Applicant]:
    """Yields each once it is stored or refused, in order. Runs of ordinary newcomers share a commit."""
    remaining = iter(applicants)
    waiting: list[Applicant] = []
    files, most = 0, BATCH_PEOPLE
    while True:
        while files < BATCH_FILES and len(waiting) < BATCH_PEOPLE and (applicant := next(remaining, None)):
            waiting.append(applicant)
            files += len(applicant.entries)
        if not waiting:
            return
        if not (count := _store_together(gallery, list(takewhile(_ordinary, waiting[:most])), options)):
            store(gallery, waiting[0], **options)
        most = max(2, BATCH_GROWTH * count)
        done, waiting = waiting[: count or 1], waiting[count or 1 :]
        files -= sum(len(each.entries) for each in done)
        yield from done


def _ordinary(applicant: Applicant) -> bool:
    usable = all(each.prints and isinstance(each.prints[0], Extracted) and not each.error for each in applicant.entries)
    return usable and not (applicant.held or applicant.is_returning or applicant.errors)


def _store_together(gallery: Operations, applicants: list[Applicant], options: dict[str, Any]) -> int:
    """How many of the first of them are on disk. Fewer at once are tried if the request itself is refused."""
    if len(applicants) < 2:
        return 0
    subjects = [{"prints": [], **_request(each, each.entries, each.mode, options)} for each in applicants]
    try:
        count = int(gallery.exchange({"op": "store_many", "subjects": subjects}, repeatable=True)["stored"])
    except (BadRequestError, TooLargeError):
        return _store_together(gallery, applicants[: len(applicants) // 2], options)
    for applicant in applicants[:count]:
        applicant.is_stored = True
    return count


def store(gallery: Operations, applicant: Applicant, **options: Any) -> None:
    """Afterwards the person and each of their files is on disk or has its error."""
    if not (applicant.entries or applicant.held or applicant.errors):
        _enroll(gallery, applicant, [], options)
    while not applicant.is_stored and (
        usable := [each for each in applicant.entries if each.prints and not each.error]
    ):
        _enroll(gallery, applicant, usable, options)
    if applicant.held and applicant.is_held and not applicant.is_stored:
        _update(gallery, applicant, options["reinstate"])
    is_due = applicant.suspend or (applicant.record.get("suspended") and not applicant.is_stored)
    if is_due and applicant.held and applicant.mode != "new":
        suspend(gallery, applicant)


def send_cells(gallery: Operations, held: Reply, cells: dict[str, Any], reinstate: bool) -> Reply:
    """The subject's record once the gallery has taken what it may of a sheet's cells."""
    message = {"op": "update", "subject": held["subject"], **cells, "from_file": True, "reinstate": reinstate}
    return gallery.exchange(message, repeatable=True) if cells else held


def suspend(gallery: Operations, applicant: Applicant) -> None:
    """Suspends the held subject, which is all that is taken from rows that are refused or may be somebody else's."""
    assert applicant.held
    stated = applicant.record if applicant.is_stored else {"suspended": True}
    try:
        reply = send_cells(gallery, applicant.held, {"suspended": True}, reinstate=False)
        applicant.note(gallery.update(applicant.subject, suspended=True) if applicant.suspend else reply, stated)
    except EdgedError as error:
        if not is_subject_fault(error):
            raise
        if not applicant.refusals():
            applicant.refuse(error)


def _update(gallery: Operations, applicant: Applicant, reinstate: bool) -> None:
    """Changes the held record of somebody who gains no print."""
    assert applicant.held
    try:
        applicant.note(send_cells(gallery, applicant.held, applicant.cells(reinstate), reinstate), applicant.record)
        applicant.is_stored = True
    except EdgedError as error:
        if not is_subject_fault(error):
            raise
        for entry in applicant.entries:
            entry.known = False
        applicant.refuse(error)


def was_removed(gallery: Operations, subject: str, digests: Iterable[str | None] = ()) -> Reply:
    try:
        return gallery.call("was_removed", repeatable=True, subject=subject, digests=list(filter(None, digests)))
    except (NotFoundError, BadRequestError):  # somebody beyond this key's groups, or no name at all
        return {"removed": False, "fate": None}


def _enroll(gallery: Operations, applicant: Applicant, usable: list[Entry], options: dict[str, Any]) -> None:
    """Stores the person with these files, or else refuses them or some of the files."""
    op = "store" if usable and isinstance(usable[0].prints[0], Extracted) else "enroll"
    try:
        request = _request(applicant, usable, _mode(applicant, usable), options)
        reply = gallery.exchange({"op": op, **request}, repeatable=True)
    except EdgedError as error:
        if not is_subject_fault(error):
            raise
        _blame(error, applicant, [entry for entry in usable for _ in entry.prints])
        return
    if usable:
        usable[0].skipped += reply.get("skipped", [])
    applicant.is_held = applicant.is_stored = True
    applicant.note(reply, applicant.record)


def _mode(applicant: Applicant, usable: list[Entry]) -> Mode:
    if applicant.mode not in ("new", "add") and len(usable) < len(applicant.entries):
        message = (
            f"{applicant.subject} keeps the prints enrolled before, because some of the files to replace them were "
            "refused. Mend those files or take them away, and run this again."
        )
        raise ExistsError(message, reason="would_lose")
    if applicant.mode == "replace_all" and any(entry.skipped for entry in usable):
        return "replace"  # which keeps a finger whose new print was too poor to use
    return applicant.mode


def _request(applicant: Applicant, usable: list[Entry], mode: Mode, options: dict[str, Any]) -> dict[str, Any]:
    request = {"subject": applicant.subject, "mode": mode, **given(**options), **applicant.cells(options["reinstate"])}
    if usable:
        row = usable[0].row
        request["prints"] = [print_.model_dump(exclude_unset=True) for entry in usable for print_ in entry.prints]
        request["grouping"] = "names" if row.guessed else "folder" if row.named_by == "folder" else "stated"
    return request


def _blame(error: EdgedError, applicant: Applicant, origins: list[Entry]) -> None:
    """A duplicate or a mismatch puts the person in doubt, not one file, so it refuses all the subject's new files."""
    index = error.details.pop("print", None)
    if strays := error.details.pop("strays", None):
        error.message += " " + _ADVICE[origins[0].row.named_by]
        for stray in strays:
            origins[stray].error = error
    elif index is not None and (isinstance(error, FILE_FAULTS) or error.reason in ("removed", "anothers")):
        origins[index].error = error
    else:
        if index is not None and origins[0] is not origins[-1]:
            error.message = f"{origins[index].row.path.name}: {error.message}"
        applicant.refuse(error)
