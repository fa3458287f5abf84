"""`edged enroll` of a folder or a manifest."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from typer import Exit

from edged.api.errors import BadRequestError, EdgedError, NotFoundError
from edged.api.requests import Print, RecordFields, validated
from edged.api.settings import Settings
from edged.api.wire import error_fields
from edged.cli.access import reach
from edged.cli.output import ERROR_EXIT, advise, complain, name_subjects, progress, say, show_differences, show_json
from edged.core.memory import keep_freed
from edged.formats.sheets import manifest
from edged.formats.sheets.dates import Order
from edged.formats.sheets.differences import Differences
from edged.jobs.bulk import Entry, enroll_rows, extractors, refusals

NAMED_FILES = 3
"""Most files that are named in one refusal."""


def listed(source: Path, order: Order | None, trust_subfolders: bool) -> list[manifest.Row]:
    if source.is_file() and source.suffix.lower() not in (".csv", ".tsv", ".txt", ".xlsx", ".ods"):
        raise BadRequestError(f"A print needs a name: edged enroll SUBJECT {source}")
    if not source.exists():
        raise NotFoundError(
            f"There is no folder or manifest at {source}. For one subject: edged enroll SUBJECT FILE..."
        )
    rows = manifest.rows(source, records=True, order=order, notice=complain)
    return [replace(row, guessed=False) if trust_subfolders and row.named_by == "folder" else row for row in rows]


def enroll_all(
    settings: Settings,
    rows: list[manifest.Row],
    defaults: dict[str, Any],
    scheduler: str | None,
    terms: dict[str, Any],
    json: bool,
) -> None:
    """Enrols the rows and reports on them. `terms` are keywords of `enroll_rows`."""
    # A bad option is one error, not one for every file.
    validated(Print, {"data": b"", **defaults})
    validated(RecordFields, {"subject": "anyone", **terms["record"]})
    keep_freed()
    counts = Counter(enrolled=0, already_enrolled=0)
    updated = 0
    refused: list[dict[str, Any]] = []
    skipped, returned = [], []
    differences: list[Differences] = []
    with ExitStack() as stack:
        jobs = stack.enter_context(extractors(len(rows), scheduler))
        gallery = stack.enter_context(reach(settings, create=True))
        may_store = scheduler or gallery.info()["role"] == "operator"
        entries = enroll_rows(gallery, jobs if may_store else None, rows, defaults, **terms)
        for _, together in groupby(progress(entries, len(rows), "Enrolling"), lambda entry: entry.row.subject):
            own = list(together)
            for error, struck in refusals(own):
                refused += [_file(entry) | {"error": error_fields(error)} for entry in struck]
                complain(_refusal(error, struck))
            updated += own[0].updated
            returned += [own[0].row.subject] * own[0].returned
            if told := own[0].differences:
                differences.append(told)
                if not json:
                    show_differences(told, "the list")
            for entry in (entry for entry in own if not entry.error):
                counts["already_enrolled" if entry.known else "enrolled"] += 1
                for part in entry.skipped:
                    skipped.append(_file(entry) | {"part": part})
                    complain(f"Skipped in {entry.row.path}: {part}")
    if json:
        lists = {"refused": refused, "skipped": skipped, "differences": list(map(asdict, differences))}
        show_json({**counts, "updated": updated, "returned": returned, **lists})
    else:
        name_subjects("It brings back", returned)
        new, known = counts.values()
        say(f"Of {len(rows):,} files: {new:,} enrolled, {known:,} already enrolled, {len(refused):,} refused.")
        if updated:
            say(f"Records updated: {updated:,}.")
        advise(differences, any(each["error"].get("reason") == "removed" for each in refused))
    if refused:
        raise Exit(ERROR_EXIT)


def _file(entry: Entry) -> dict[str, Any]:
    return {"path": str(entry.row.path), "subject": entry.row.subject}


def _refusal(error: EdgedError, struck: list[Entry]) -> str:
    what = str(struck[0].row.path)
    if len(struck) > 1:
        names = [entry.row.path.name for entry in struck[:NAMED_FILES]] + ["..."] * (len(struck) > NAMED_FILES)
        what = f"{len(struck):,} files of {struck[0].row.subject} ({', '.join(names)})"
    doubted = error.reason == "grouping" and struck[0].row.guessed and struck[0].row.named_by == "folder"
    advice = " If every subfolder is one person's, give --trust-subfolders." if doubted else ""
    return f"Refused {what}: {error.message}{advice} [{error.code}]"
