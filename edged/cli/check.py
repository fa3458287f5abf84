"""`edged check`."""

from dataclasses import asdict
from pathlib import Path

import typer

from edged.cli.options import Config, Data, Json
from edged.cli.output import ERROR_EXIT, complain, progress, say, show_json
from edged.errors import BadRequestError
from edged.settings import Settings


def gallery_folder(config: Path | None, data: Path | None) -> Path:
    """For the commands that read the gallery's files, which a remote daemon does not hand out."""
    settings = Settings.load(config=config, data=data)
    if settings.connect and data is None:
        raise BadRequestError("This command reads the gallery's files. Run it on the daemon's machine, with --data.")
    return settings.data


def check(data: Data = None, config: Config = None, json: Json = False) -> None:
    """Verify every page and checksum of a gallery or a backup, also while it is served. Exits 2 if it is damaged."""
    from edged.gallery import checking

    report = checking.check(gallery_folder(config, data), progress)
    if json:
        show_json({"ok": not report.problems, **asdict(report)})
    elif not report.problems:
        waiting = f" {report.unerased:,} removed prints await erasure." if report.unerased else ""
        say(f"The gallery is sound: {report.subjects:,} subjects with {report.prints:,} prints.{waiting}")
    for problem in report.problems:
        complain(f"edged: {problem}")
    if report.problems:
        raise typer.Exit(ERROR_EXIT)
