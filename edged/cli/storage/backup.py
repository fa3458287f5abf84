"""`edged backup`."""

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
    from edged.clock.clock import back_up_clock
    from edged.gallery.folder import secret_of
    from edged.gallery.maintenance.backups import back_up
    from edged.service.journal import note
    from edged.service.journal.copies import back_up_journal

    folder, key = local.files()
    left_out: list[str] = []

    def complete(copy: Path) -> None:
        back_up_clock(folder, copy)
        left_out.extend(back_up_journal(folder, copy, secret_of(copy, key)))

    made = back_up(folder, destination, key, keep=keep, also=complete, progress=progress)
    note(folder, "backup")
    report = made.report
    problems = [*report.problems, *left_out]
    if json:
        counts = {"subjects": report.subjects, "prints": report.prints, "encrypted": report.encrypted}
        found = {"problems": problems, "damaged_subjects": report.damaged_subjects, "lost_records": report.lost_records}
        show_json({"backup": str(made.path), **counts, **found, "deleted": list(map(str, made.deleted))})
    else:
        say(f"Backed up {report.subjects:,} subjects with {report.prints:,} prints to {made.path}.")
        for old in made.deleted:
            say(f"Deleted {old}.")
    for problem in problems:
        complain(f"edged: {problem}")
    if report.problems:  # a timer sends this to the system's log, which must hold no names
        complain("edged: The backup holds all that could be read. Run `edged check`.")
