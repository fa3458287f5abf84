"""`edged backup`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edged.cli import options
from edged.cli.output import progress, say, show_json


def backup(
    destination: Annotated[Path, Argument(metavar="FOLDER", help="A new folder for the backup.")],
    keep: Annotated[
        int | None, Option(min=1, metavar="N", help="Make a dated backup inside FOLDER, and keep the newest N.")
    ] = None,
    *,
    local: options.Local,
    json: options.Json = False,
) -> None:
    """Copy the gallery as of one moment, also while it is served, and check the copy. Keys are not copied."""
    from edged.gallery import backups

    path = backups.dated(destination) if keep else destination
    report = backups.back_up(local.folder(), path, progress)
    deleted = backups.prune(destination, keep) if keep else []
    if json:
        counts = {"subjects": report.subjects, "prints": report.prints}
        show_json({"backup": str(path), **counts, "deleted": list(map(str, deleted))})
        return
    say(f"Backed up {report.subjects:,} subjects with {report.prints:,} prints to {path}.")
    for old in deleted:
        say(f"Deleted {old}.")
