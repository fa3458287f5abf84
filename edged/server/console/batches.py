"""A bulk enrolment from the browser. It sends the files' names first, and then their bytes a few people at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from edged.api.errors import BadRequestError, TooLargeError
from edged.api.requests import MOST_ENROLLED
from edged.api.wire import MOST_REQUEST_BYTES
from edged.formats.sheets.manifest import Row, rows_of_manifest, rows_of_paths
from edged.jobs.bulk import Entry
from edged.server.console.wording import worded

MOST_FILES = 50_000
FILES_A_BATCH = 24
"""The files in a batch: half a second's work, which hides a request's cost and keeps the bar moving."""
BYTES_A_BATCH = 8 * 2**20
BYTES_A_PERSON = MOST_REQUEST_BYTES - 2**20
"""The most bytes of one person's files, which leaves room for the form around them."""
BYTES_A_ROW = 1000
"""The rough size of a row in memory."""


@dataclass(eq=False)
class Upload:
    people: dict[str, list[Row]]
    notices: list[str]
    batches: list[list[Row]] = field(default_factory=list)
    """The rows to enrol. Each names a file that the browser has, so none is looked for on this machine."""
    sent: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    problems: dict[tuple[str, str], list[Path]] = field(default_factory=dict)
    """The files, by their subject and what was wrong."""

    @property
    def files(self) -> int:
        return sum(map(len, self.people.values()))

    @property
    def size(self) -> int:
        return BYTES_A_ROW * self.files

    def refuse(self, rows: Iterable[Row], cause: str) -> None:
        for row in rows:
            self.counts["refused"] += 1
            self.problems.setdefault((row.subject, cause), []).append(row.path)

    def note(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            for sentence in entry.differences.sentences("the upload") if entry.differences else ():
                self.problems.setdefault((entry.row.subject, sentence), []).append(entry.row.path)
            if entry.error:
                self.refuse([entry.row], worded(entry.error))
                continue
            self.counts["known" if entry.known else "enrolled"] += 1
            for part in entry.skipped:
                self.problems.setdefault((entry.row.subject, f"Enrolled without {part}"), []).append(entry.row.path)


def planned(sizes: Mapping[Path, int], manifest: tuple[str, bytes] | None) -> Upload:
    notices: list[str] = []
    if manifest:
        rows = rows_of_manifest(Path(manifest[0]), manifest[1], sizes.__contains__, notice=notices.append)
    else:
        rows = rows_of_paths(sorted(sizes))
    if not rows:
        raise BadRequestError("There are no prints among those files.")
    if len(rows) > MOST_FILES:
        raise too_many()
    people = defaultdict(list)
    for row in rows:
        people[row.subject].append(row)
    upload = Upload(dict(people), notices)
    filled = BYTES_A_BATCH
    for own in people.values():
        if missing := [row for row in own if row.path not in sizes]:
            # Their other files wait too, or replacing would swap all their prints for only some.
            upload.refuse(missing, "This file is not among those that you chose. Paths start at the manifest's folder.")
            upload.refuse(
                (row for row in own if row.path in sizes), f"It waits for {missing[0].path}, which is missing."
            )
            continue
        size = sum(sizes[row.path] for row in own)
        if size > BYTES_A_PERSON or len(own) > MOST_ENROLLED:
            upload.refuse(own, f"One person has at most {MOST_ENROLLED} files, of {BYTES_A_PERSON >> 20} MiB in all.")
            continue
        if not upload.batches or filled + size > BYTES_A_BATCH or len(upload.batches[-1]) + len(own) > FILES_A_BATCH:
            upload.batches.append([])
            filled = 0
        upload.batches[-1] += own
        filled += size
    return upload


def too_many() -> TooLargeError:
    return TooLargeError(f"The console takes {MOST_FILES:,} files at a time. For more, use `edged enroll`.")
