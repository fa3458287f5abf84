"""`edged backup`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edged.cli import options
from edged.cli.output import complain, progress, say, show_json


def backup(
    destination: Annotated[Path, Argument(metavar="FOLDER", help="A new folder for the backup.")],
    keep: Annotated[
        int | None, Option(min=1, metavar="N", help="Make a dated backup inside FOLDER, and keep the newest N.")
    ] = None,
    *,
    local: options.Local,
    json: options.Json = False,
) -> None:
    """Copy the gallery and its journal, also while it is served, and check the copy. Keys are not copied."""
    from edged.gallery.backups import back_up
    from edged.service.journal import note

    folder = local.folder()
    key = local.settings().gallery_key
    left_out: list[str] = []
    made = back_up(folder, destination, key, keep=keep, also=partial(_add_journal, folder, left_out), progress=progress)
    note(folder, "backup")
    report = made.report
    problems = [*report.problems, *left_out]
    if json:
        counts = {"subjects": report.subjects, "prints": report.prints, "encrypted": report.encrypted}
        found = {"problems": problems, "damaged_subjects": report.damaged_subjects}
        show_json({"backup": str(made.path), **counts, **found, "deleted": list(map(str, made.deleted))})
    else:
        say(f"Backed up {report.subjects:,} subjects with {report.prints:,} prints to {made.path}.")
        for old in made.deleted:
            say(f"Deleted {old}.")
    for problem in problems:
        complain(f"edged: {problem}")
    if report.problems:  # a timer sends this to the system's log, which must hold no names
        complain("edged: The backup holds all that could be read. Run `edged check`.")


def _add_journal(folder: Path, left_out: list[str], copy: Path) -> None:
    """A damaged journal must not cost the gallery its backup."""
    from edged.api.errors import StorageError
    from edged.service.journal import copy_journal
    from edged.service.journal.database import FILE

    try:
        copy_journal(folder, copy)
    except StorageError as error:
        if error.reason != "damaged":
            raise
        (copy / FILE).unlink(missing_ok=True)
        left_out.append(f"{error.message} It is not in the backup.")
