"""`edged check`."""

from dataclasses import asdict

import typer

from edged.cli import options
from edged.cli.output import ERROR_EXIT, complain, progress, say, show_json


def check(local: options.Local, json: options.Json = False) -> None:
    """Verify every page and checksum of a gallery or a backup, also while it is served. Exits 2 if it is damaged."""
    from edged.gallery import checking

    report = checking.check(local.folder(), progress)
    if json:
        show_json({"ok": not report.problems, **asdict(report)})
    elif not report.problems:
        waiting = f" {report.unerased:,} removed prints await erasure." if report.unerased else ""
        say(f"The gallery is sound: {report.subjects:,} subjects with {report.prints:,} prints.{waiting}")
    for problem in report.problems:
        complain(f"edged: {problem}")
    if report.problems:
        raise typer.Exit(ERROR_EXIT)
