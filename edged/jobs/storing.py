"""Stores the subjects of a bulk enrolment, and tells the faults of one file from those of the person."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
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
from edged.api.operations import Operations
from edged.api.requests import Extracted, Print
from edged.api.wire import Mode, Reply
from edged.formats.sheets.differences import Differences
from edged.formats.sheets.manifest import Row

FILE_FAULTS = (BadRequestError, PoorQualityError, TooLargeError, UnreadableError)
"""Errors that refuse only one file, if they name a print."""
SUBJECT_FAULTS = (*FILE_FAULTS, DuplicateError, ExistsError, MismatchError, NotFoundError)
"""Errors that refuse one subject. Any other error from the gallery, such as a full disk, ends the job."""
BATCH_FILES = 32
"""Files in one commit. More would save little, and leave the extracting cores idle while they are checked."""

_ADVICE = {
    "file": "A final _NUMBER in a file's name counts the presses of one finger. For different people, name the files "
    "as in EMP-1041.png or EMP_1041_1.png. For one person's different fingers, put them in a subfolder with that "
    "person's name. Or list the files in a manifest with the columns path and subject.",
    "folder": "A subfolder is one person. If this one holds several, enrol it as a folder of its own. "
    "If it is one person's, list the files in a manifest with the columns path and subject.",
}


@dataclass(eq=False)
class Entry:
    """One file on its way to the gallery."""

    row: Row
    prints: Sequence[Print | Extracted] = ()
    skipped: list[str] = field(default_factory=list)
    """The file's parts that are not usable single fingers."""
    known: bool = False
    """Whether the gallery held the file already."""
    updated: bool = False
    """Whether the subject's record was changed although no print was."""
    returned: bool = False
    """On a subject's first file: whether they had been removed, and are back."""
    differences: Differences | None = None
    """On a subject's first file: how their record changed, and where it stays unlike the rows'."""
    error: EdgedError | None = None


@dataclass(eq=False)
class Applicant:
    """One subject's files."""

    entries: list[Entry]
    mode: Mode
    """How the subject's prints are to be stored, given what the gallery holds."""
    record: dict[str, Any]
    held: Reply | None = None
    is_held: bool = False
    """Whether the rows are known to be about the `held` subject, and not about somebody else of that name."""
    is_returning: bool = False
    """Whether the subject was removed here, and is being brought back."""
    suspend: bool = False
    """The command itself asks for a suspension, which holds even if a sheet has said the same before."""

    @property
    def held_digests(self) -> set[str]:
        return {each["digest"] for each in self.held["prints"]} if self.held else set()

    def note(self, reply: Reply) -> None:
        first = self.entries[0]
        before, after = ({**each, "prints": ()} for each in (self.held or reply, reply))
        if self.held:
            first.differences = Differences.of(before, after, self.record)
        elif self.is_returning:
            first.returned, first.differences = True, Differences.of(before, after, {"suspended": False} | self.record)

    def refuse(self, error: EdgedError) -> None:
        """Strikes the files that have no fate yet."""
        for entry in self.entries:
            if not (entry.error or entry.known):
                entry.error = error


def is_subject_fault(error: EdgedError) -> bool:
    """A person who is beyond a confined key's groups costs only their own row."""
    return isinstance(error, SUBJECT_FAULTS) or (isinstance(error, ForbiddenError) and error.reason == "group")


def store_all(gallery: Operations, applicants: Iterable[Applicant], **options: Any) -> Iterator[Applicant]:
    """Yields each once it is stored or refused, in order. Runs of ordinary newcomers share a commit."""
    remaining = iter(applicants)
    waiting: list[Applicant] = []
    while True:
        while sum(len(each.entries) for each in waiting) < BATCH_FILES and (applicant := next(remaining, None)):
            waiting.append(applicant)
        if not waiting:
            return
        if not (done := _store_together(gallery, list(takewhile(_ordinary, waiting)), options)):
            store(gallery, waiting[0], **options)
        yield from waiting[: done or 1]
        del waiting[: done or 1]


def _ordinary(applicant: Applicant) -> bool:
    usable = all(entry.prints and not entry.error for entry in applicant.entries)
    return (
        usable
        and not (applicant.held or applicant.is_returning)
        and isinstance(applicant.entries[0].prints[0], Extracted)
    )


def _store_together(gallery: Operations, applicants: list[Applicant], options: dict[str, Any]) -> int:
    """How many of the first of them are on disk. Fewer at once are tried if the request itself is refused."""
    if len(applicants) < 2:
        return 0
    subjects = [_request(each.entries, each.mode, each.record, options) for each in applicants]
    try:
        return int(gallery.exchange({"op": "store_many", "subjects": subjects}, repeatable=True)["stored"])
    except (BadRequestError, TooLargeError):
        return _store_together(gallery, applicants[: len(applicants) // 2], options)


def store(gallery: Operations, applicant: Applicant, **options: Any) -> None:
    """Afterwards each of the entries is on disk or has its error."""
    fields = applicant.record
    while usable := [entry for entry in applicant.entries if entry.prints and not entry.error]:
        origins = [entry for entry in usable for _ in entry.prints]
        try:
            _send(gallery, applicant, usable, fields, options)
            applicant.is_held = True
            if not applicant.suspend:
                return
            break
        except EdgedError as error:
            if not is_subject_fault(error):
                raise
            _blame(error, applicant, origins)
    if not applicant.is_held:  # the rows may be somebody else's, so a suspension is all that is taken from them
        fields = {"suspended": True} if fields.get("suspended") and applicant.mode != "new" else {}
    if fields and applicant.held:
        first = applicant.entries[0]
        try:
            reply = update_from_file(gallery, first.row.subject, fields, options["reinstate"])
            if applicant.suspend:
                reply = gallery.update(first.row.subject, suspended=True)
            first.updated = reply["changed_at"] != applicant.held["changed_at"]
            applicant.note(reply)
        except EdgedError as error:
            if not is_subject_fault(error):
                raise
            for entry in applicant.entries:
                entry.known, entry.error = False, entry.error or error


def was_removed(gallery: Operations, subject: str, digests: Iterable[str | None] = ()) -> Reply:
    try:
        return gallery.call("was_removed", repeatable=True, subject=subject, digests=list(filter(None, digests)))
    except (NotFoundError, BadRequestError):  # somebody beyond this key's groups, or no name at all
        return {"removed": False, "fate": None}


def update_from_file(gallery: Operations, subject: str, cells: dict[str, Any], reinstate: bool) -> Reply:
    message = {"op": "update", "subject": subject, **cells, "from_file": True, "reinstate": reinstate}
    return gallery.exchange(message, repeatable=True)


def _send(
    gallery: Operations, applicant: Applicant, usable: list[Entry], fields: dict[str, Any], options: dict[str, Any]
) -> None:
    row, mode = usable[0].row, applicant.mode
    if mode not in ("new", "add") and len(usable) < len(applicant.entries):
        message = (
            f"{row.subject} keeps the prints enrolled before, because some of the files to replace them were refused. "
            "Mend those files or take them away, and run this again."
        )
        raise ExistsError(message, reason="would_lose")
    if mode == "replace_all" and any(entry.skipped for entry in usable):
        mode = "replace"  # which keeps a finger whose new print was too poor to use
    op = "store" if isinstance(usable[0].prints[0], Extracted) else "enroll"
    reply = gallery.exchange({"op": op, **_request(usable, mode, fields, options)}, repeatable=True)
    usable[0].skipped += reply.get("skipped", [])
    applicant.note(reply)


def _request(usable: list[Entry], mode: Mode, fields: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    row = usable[0].row
    return {
        "subject": row.subject,
        "prints": [print_.model_dump(exclude_unset=True) for entry in usable for print_ in entry.prints],
        "mode": mode,
        "grouping": "names" if row.guessed else "folder" if row.named_by == "folder" else "stated",
        **{name: value for name, value in options.items() if value is not None},
        **fields,
    }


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
