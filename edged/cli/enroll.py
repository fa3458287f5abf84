"""`edged enroll`, for one subject or in bulk."""

import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from edged.api.errors import BadRequestError
from edged.api.settings import Settings
from edged.api.wire import Mode, error_fields
from edged.cli import options
from edged.cli.access import naming, reach
from edged.cli.output import ERROR_EXIT, complain, progress, say, show_json
from edged.cli.roster import show_prints


def enroll(
    source: Annotated[str, Argument(metavar="SUBJECT|FOLDER|MANIFEST.csv")],
    files: Annotated[list[Path] | None, Argument(metavar="FILE...", help="The subject's prints.")] = None,
    mode: Annotated[Mode, Option(help="For a name in use: refuse it, add prints, or replace them all.")] = "new",
    allow_duplicate: Annotated[
        bool, Option("--allow-duplicate", help="Accept a finger that is enrolled under another name.")
    ] = False,
    *,
    capture: options.Capture,
    scheduler: options.Scheduler = None,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Enrol one subject's files, a folder or a manifest.

    A folder has a subfolder for each subject, or names such as 101_1.tif. A manifest is a CSV file with the columns
    path and subject. Refused files are listed and the rest are stored. After an interruption, run it again.
    """
    settings = target.settings()
    if not files:
        _enroll_bulk(settings, Path(source), capture.defaults(settings), mode, allow_duplicate, scheduler, json)
        return
    if scheduler:
        raise BadRequestError("--scheduler is for a folder or a manifest.")
    if Path(source).suffix and os.path.isfile(source):  # noqa: PTH113 (a long name must not raise)
        raise BadRequestError(f"{source} is a file. The subject's name comes first: edged enroll SUBJECT FILE...")
    prints = capture.read(files)
    with reach(settings, create=True) as gallery, naming(files):
        reply = gallery.enroll(source, prints, mode=mode, allow_duplicate=allow_duplicate)
    if json:
        show_json(reply)
        return
    say(f"Enrolled {reply['subject']}.")
    show_prints(reply)
    for part in reply.get("skipped", ()):
        say(f"Skipped: {part}")


def _enroll_bulk(
    settings: Settings,
    source: Path,
    defaults: dict[str, Any],
    mode: Mode,
    allow_duplicate: bool,
    scheduler: str | None,
    json: bool,
) -> None:
    from edged.api.requests import Print, validated
    from edged.formats import manifest
    from edged.jobs import open_executor
    from edged.jobs.bulk import enroll_rows

    if source.is_file() and source.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise BadRequestError(f"A print needs a name: edged enroll SUBJECT {source}")
    validated(Print, {"data": b"", **defaults})  # a bad option is one error, not one for every file
    rows = manifest.rows(source)
    counts = Counter(enrolled=0, already_enrolled=0)
    refused = []
    skipped = []
    with open_executor(scheduler) as jobs, reach(settings, create=True) as gallery:
        entries = enroll_rows(gallery, jobs, rows, defaults, mode, allow_duplicate)
        for entry in progress(entries, len(rows), "Enrolling"):
            file = {"path": str(entry.row.path), "subject": entry.row.subject}
            if entry.error:
                refused.append(file | {"error": error_fields(entry.error)})
                complain(f"Refused {entry.row.path}: {entry.error.message} [{entry.error.code}]")
                continue
            counts["already_enrolled" if entry.known else "enrolled"] += 1
            for part in entry.skipped:
                skipped.append(file | {"part": part})
                complain(f"Skipped in {entry.row.path}: {part}")
    if json:
        show_json({**counts, "refused": refused, "skipped": skipped})
    else:
        new, known = counts.values()
        say(f"Of {len(rows):,} files: {new:,} enrolled, {known:,} already enrolled, {len(refused):,} refused.")
    if refused:
        raise Exit(ERROR_EXIT)
