"""A bulk enrolment from the browser. It sends the files' names first, and then their bytes a few people at a time."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from edged.api.errors import BadRequestError, TooLargeError
from edged.api.requests import MOST_ENROLLED
from edged.api.wire import MOST_REQUEST_BYTES
from edged.formats.sheets import manifest
from edged.formats.sheets.person import Person, people_of
from edged.formats.sheets.row import Row
from edged.formats.sheets.table import Hints
from edged.jobs.applicant import Applicant
from edged.server.console.wording import worded

MOST_FILES = 50_000
FILES_A_BATCH = 24
"""The files in a batch: half a second's work, which hides a request's cost and keeps the bar moving."""
PEOPLE_A_BATCH = 200
BYTES_A_BATCH = 8 * 2**20
BYTES_A_PERSON = MOST_REQUEST_BYTES - 2**20
"""The most bytes of one person's files, which leaves room for the form around them."""
BYTES_A_ROW = 1000
"""The rough size of a row in memory."""
TOLD = "told"
"""The reason of a refusal that the plan has counted already."""
UNCHANGED = "Their record is not changed: if they are enrolled, they keep the access that they had."


@dataclass(eq=False)
class Upload:
    source: Path
    """The name of the sheet, if there is one."""
    people: dict[str, list[Row]]
    notices: list[str]
    batches: list[list[Person]] = field(default_factory=list)
    """The people to enrol. Each row names a file that the browser has, so none is looked for on this machine."""
    sent: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    problems: dict[tuple[str, str], list[Path]] = field(default_factory=dict)
    """The files, by their subject and what was wrong."""

    @property
    def files(self) -> int:
        return sum(map(len, self.people.values()))

    @property
    def size(self) -> int:
        return BYTES_A_ROW * (self.files + len(self.people) + len(self.problems))

    @property
    def without_files(self) -> int:
        return sum(not rows for rows in self.people.values())

    @property
    def waiting(self) -> list[Row]:
        """The files of the next batch."""
        return [row for batch in self.batches[self.sent : self.sent + 1] for person in batch for row in person.rows]

    def tell(self, subject: str, sentence: str, path: Path) -> None:
        self.problems.setdefault((subject, sentence), []).append(path)

    def refuse(self, rows: Iterable[Row], cause: str) -> None:
        for row in rows:
            self.counts["refused"] += 1
            self.tell(row.subject, cause, row.path)

    def note(self, applicant: Applicant) -> None:
        sentences = list(applicant.differences.sentences("the upload")) if applicant.differences else []
        if not (applicant.entries or any(error.reason == TOLD for error in applicant.errors)):
            self.counts[f"people {applicant.fate}"] += 1
            sentences += [f"Line {applicant.person.line}: {worded(error)}" for error in applicant.errors]
        for sentence in (*sentences, *applicant.notices, *[UNCHANGED] * applicant.keeps_access):
            self.tell(applicant.subject, sentence, applicant.entries[0].row.path if applicant.entries else self.source)
        for entry in applicant.entries:
            if entry.error:
                self.refuse([entry.row], worded(entry.error))
                continue
            self.counts["known" if entry.known else "enrolled"] += 1
            for part in entry.skipped:
                self.tell(applicant.subject, f"Enrolled without {part}", entry.row.path)


def planned(sizes: Mapping[Path, int], sheet: tuple[str, bytes] | None) -> Upload:
    notices: list[str] = []
    source = Path(sheet[0] if sheet else "")
    if sheet:
        people = manifest.people(source, sheet[1], Hints(), notices.append, sizes.__contains__)
    else:
        people = people_of(manifest.rows_of_paths(sorted(sizes)))
    upload = Upload(source, {person.subject: person.rows for person in people if person.subject}, notices)
    if not people:
        raise BadRequestError("There are no prints among those files.")
    if max(upload.files, len(people)) > MOST_FILES:
        raise too_many()
    files = filled = 0
    for listed in people:
        if not (person := _sendable(listed, sizes, upload)):
            continue
        size = sum(sizes[row.path] for row in person.rows)
        is_full = filled + size > BYTES_A_BATCH or files + len(person.rows) > FILES_A_BATCH
        if not upload.batches or is_full or len(upload.batches[-1]) >= PEOPLE_A_BATCH:
            upload.batches.append([])
            files = filled = 0
        upload.batches[-1].append(person)
        files, filled = files + len(person.rows), filled + size
    return upload


def _sendable(person: Person, sizes: Mapping[Path, int], upload: Upload) -> Person | None:
    """The person as they are to be enrolled. Of one who is refused, only a suspension is left, or else nothing."""
    rows = person.rows
    if person.faults:
        for line, fault in person.faults.items():
            upload.tell(person.subject, f"Line {line}: {worded(fault)}", upload.source)
        upload.counts["refused" if rows else "people refused"] += len(rows) or 1
    elif missing := [row for row in rows if row.path not in sizes]:
        # Their other files wait too, or replacing would swap all their prints for only some.
        upload.refuse(missing, "This file is not among those that you chose. Paths start at the manifest's folder.")
        upload.refuse((row for row in rows if row.path in sizes), f"It waits for {missing[0].path}, which is missing.")
    elif sum(sizes[row.path] for row in rows) > BYTES_A_PERSON or len(rows) > MOST_ENROLLED:
        upload.refuse(rows, f"One person has at most {MOST_ENROLLED} files, of {BYTES_A_PERSON >> 20} MiB in all.")
    else:
        return person
    if not (person.subject and (person.record or person.faults)):
        return None
    if not person.record.get("suspended"):
        upload.tell(person.subject, UNCHANGED, upload.source)
        return None
    refused = replace(person, rows=[], faults={})
    refused.refuse(BadRequestError("Only its suspension counts.", reason=TOLD), person.line or 0)
    return refused


def too_many() -> TooLargeError:
    return TooLargeError(f"The console takes {MOST_FILES:,} files or people at a time. For more, use `edged enroll`.")
