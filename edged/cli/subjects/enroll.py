"""`edged enroll`, for one subject or in bulk, and `edged assess`, which tries prints first."""

import os
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from edged.api.errors import BadRequestError, UnreadableError
from edged.api.wire import Mode
from edged.cli import options
from edged.cli.access import naming, reach
from edged.cli.output import NO_MATCH_EXIT, say, show_json, show_table
from edged.cli.subjects.credentials import Credentials
from edged.cli.subjects.record import Fields, show_subject
from edged.cli.subjects.sheet import SheetOptions

MODES = (
    "For a name in use. new: refuse it. add: keep its prints. replace: swap them, unless a finger would be lost. "
    "replace_fingers: swap only the fingers sent. replace_all: swap everything."
)
TRUST = "Take each subfolder for one person, even if its files are named as several people's might be."


def enroll(
    source: Annotated[str, Argument(metavar="SUBJECT|FOLDER|SHEET")],
    files: Annotated[list[Path] | None, Argument(metavar="FILE...", help="The subject's prints.")] = None,
    mode: Annotated[Mode, Option("--mode", metavar="MODE", help=MODES)] = "new",
    allow_duplicate: options.AllowDuplicate = False,
    min_quality: options.MinQuality = None,
    removed_too: options.RemovedToo = False,
    *,
    trust_subfolders: Annotated[bool, Option("--trust-subfolders", help=TRUST)] = False,
    no_prints: Annotated[bool, Option("--no-prints", help="Store the subject with no prints.")] = False,
    fields: Fields,
    credentials: Credentials,
    sheet: SheetOptions,
    capture: options.Capture,
    scheduler: options.Scheduler = None,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Enrol one subject, a folder or a sheet.

    A folder has a subfolder for each subject, or names such as 101_1.tif. A sheet is a CSV file or a workbook with a
    column subject, and path if it lists prints. Refused files and rows are listed, and the rest are stored.
    After an interruption, run it again.
    """
    settings, record = target.settings(), fields.record()
    if not (files or no_prints):
        from edged.cli.subjects import bulk
        from edged.cli.subjects.report import Report

        people = bulk.listed(Path(source), sheet, fields.date_order, trust_subfolders)
        if credentials != Credentials():
            raise BadRequestError(
                "The options for cards, a PIN and a duress finger are for one subject.", reason="usage"
            )
        terms = {"mode": mode, "allow_duplicate": allow_duplicate, "min_quality": min_quality, "record": record}
        terms["removed_too"] = removed_too
        report = Report(Path(source), json, sheet.dry_run)
        bulk.enroll_all(settings, people, capture.defaults(settings), scheduler, terms, report)
        return
    if scheduler:
        raise BadRequestError("--scheduler is for a folder or a manifest.")
    sheet.refuse_any("a sheet")
    files = files or []
    if no_prints:
        _refuse_prints(source, files, mode)
    else:
        _refuse_slips(source, files)
    prints = capture.read(files) or None
    record |= credentials.record()
    with reach(settings, create=True) as gallery, naming(files):
        if "details" in record:
            from edged.formats.sheets.personnel import laid_over

            record = laid_over({} if mode == "new" else gallery.get(source), record)
        reply = gallery.enroll(
            source, prints, mode=mode, allow_duplicate=allow_duplicate, min_quality=min_quality, **record
        )
    if json:
        show_json(reply)
        return
    say(f"Enrolled {reply['subject']}.")
    show_subject(reply)
    for part in reply.get("skipped", ()):
        say(f"Skipped: {part}")


def _refuse_prints(subject: str, files: list[Path], mode: Mode) -> None:
    """Raises if anything on a command line with --no-prints is about prints."""
    if files:
        raise BadRequestError("--no-prints takes one name and no file. Quote a name that has spaces.", reason="usage")
    if mode != "new":
        raise BadRequestError("--no-prints is for a new subject. `edged update` changes a record.", reason="usage")
    if (Path(subject).suffix and os.path.isfile(subject)) or os.path.isdir(subject):  # noqa: PTH112, PTH113
        raise BadRequestError(f"{subject} is a file or a folder, and --no-prints takes a name.", reason="usage")


def _refuse_slips(subject: str, files: list[Path]) -> None:
    """os.path, since a name that is too long for a file must not raise."""
    if Path(subject).suffix and os.path.isfile(subject):  # noqa: PTH113
        raise BadRequestError(f"{subject} is a file. The subject's name comes first: edged enroll SUBJECT FILE...")
    first, *others = files
    if os.path.isdir(first):  # noqa: PTH112
        raise UnreadableError(f"{first} is a folder. For one subject, name its files: {first}/*", reason="file")
    if others and str(first).isalpha() and not os.path.lexists(first):
        command = shlex.join(["edged", "enroll", f"{subject} {first}", *map(str, others)])
        raise UnreadableError(f"There is no file {first}. If that is part of the name: {command}", reason="file")


def assess(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="One person's prints.")],
    min_quality: options.MinQuality = None,
    *,
    capture: options.Capture,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Say whether prints are good enough to enrol. It stores nothing, and exits 1 if they are not."""
    from edged.cli.prints.single import any_gallery

    prints = capture.read(files)
    with any_gallery(target.settings()) as gallery, naming(files):
        reply = gallery.assess(prints, min_quality=min_quality)
    if json:
        show_json(reply)
    else:
        rows = (
            (file, "refused" if each["refusal"] else each["quality"], each["advice"])
            for file, each in zip(files, reply["prints"], strict=True)
        )
        show_table(("file", "quality", "advice"), rows)
        say(reply["advice"] if reply["enough"] else "That is not enough to enrol.")
    if not reply["enough"]:
        raise Exit(NO_MATCH_EXIT)
