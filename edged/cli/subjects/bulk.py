"""`edged enroll` of a folder or a sheet."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from edged.api.errors import BadRequestError, NotFoundError
from edged.api.requests import Print, RecordFields, validated
from edged.api.settings import Settings
from edged.cli.output import complain, name_subjects, progress
from edged.cli.subjects.report import Report
from edged.cli.subjects.sheet import SheetOptions, reach_for_sheet
from edged.core.memory import keep_freed
from edged.formats.sheets import manifest
from edged.formats.sheets.dates import Order
from edged.formats.sheets.person import Person, people_of
from edged.jobs.applicant import Applicant
from edged.jobs.bulk import enroll_people, extractors

SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
FINGERS_UNSEEN = (
    "This dry run looks at no finger. A real run also refuses prints that are unreadable, poor, duplicates or were "
    "removed here, and folders that mix several people."
)


def listed(source: Path, sheet: SheetOptions, order: Order | None, trust_subfolders: bool) -> list[Person]:
    if not os.path.exists(source):  # noqa: PTH110, since a name that is too long for a file must not raise
        raise NotFoundError(
            f"There is no folder or sheet at {source}. For one subject: edged enroll SUBJECT FILE..., "
            "or edged enroll SUBJECT --no-prints"
        )
    if source.is_dir():
        replace(sheet, dry_run=False).refuse_any("a sheet")
        return people_of(
            replace(row, guessed=False) if trust_subfolders and row.named_by == "folder" else row
            for row in manifest.rows(source)
        )
    if source.is_file() and source.suffix.lower() not in SHEET_SUFFIXES:
        raise BadRequestError(f"A print needs a name: edged enroll SUBJECT {source}")
    return sheet.people(source, order, os.path.lexists)


def enroll_all(
    settings: Settings,
    people: list[Person],
    defaults: dict[str, Any],
    scheduler: str | None,
    terms: dict[str, Any],
    report: Report,
) -> None:
    """Enrols the people and reports on them. `terms` are keywords of `enroll_people`."""
    # A bad option is one error, not one for every file.
    validated(Print, {"data": b"", **defaults})
    validated(RecordFields, {"subject": "anyone", **terms["record"]})
    keep_freed()
    files = sum(len(person.rows) for person in people)
    report.unknown += [FINGERS_UNSEEN] * bool(files and report.dry_run)
    without_files = {person.subject for person in people if not person.rows}
    with (
        nullcontext() if report.dry_run else extractors(files, scheduler) as jobs,
        reach_for_sheet(settings, report, without_files, create=True) as gallery,
    ):
        may_store = scheduler or gallery.info()["role"] == "operator"
        applicants = enroll_people(gallery, jobs if may_store else None, people, defaults, **terms)
        counts, added, skipped = _follow(progress(applicants, len(people), "Enrolling"), report)
    sentences = []
    if files:
        fates = {fate: counts[fate] for fate in ("enrolled", "already enrolled", "refused")}
        sentences.append(report.tally(files, "files", fates))
    if not all(person.rows for person in people):
        fates = {fate: counts[f"people {fate}"] for fate in ("added", "updated", "unchanged", "refused")}
        sentences.append(report.tally(sum(fates.values()), "people listed with no file", fates))
    if files and counts["updated"]:
        sentences.append(f"Records {'to update' if report.dry_run else 'updated'}: {counts['updated']:,}.")
    if report.dry_run and not report.json:
        name_subjects("It would add", added)
    figures = {"enrolled": counts["enrolled"], "already_enrolled": counts["already enrolled"]}
    report.finish(
        figures | {"updated": counts["updated"], "added": added, "skipped": skipped}, sentences, advise_removed=True
    )


def _follow(applicants: Iterable[Applicant], report: Report) -> tuple[Counter[str], list[str], list[dict[str, str]]]:
    """Reports on each person. Returns the count of each fate, the new subjects, and the skipped parts of files."""
    counts: Counter[str] = Counter()
    added, skipped = [], []
    for applicant in applicants:
        report.note(applicant)
        added += [applicant.subject] * applicant.is_new
        counts["updated"] += applicant.is_updated and all(entry.known or entry.error for entry in applicant.entries)
        counts[f"people {applicant.fate}"] += not applicant.entries
        for entry in applicant.entries:
            counts["refused" if entry.error else "already enrolled" if entry.known else "enrolled"] += 1
            for part in () if entry.error else entry.skipped:
                skipped.append({"path": str(entry.row.path), "subject": applicant.subject, "part": part})
                complain(f"Skipped in {entry.row.path}: {part}")
    return counts, added, skipped
