"""`edged restore`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edged.api.errors import EdgedError
from edged.cli import options
from edged.cli.access import refuse_foreign
from edged.cli.output import name_subjects, progress, say, show_json


def restore(
    backup: Annotated[Path, Argument(metavar="BACKUP", help="A folder made by `edged backup`.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a gallery that is there.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Verify and name the changes, but make none.")] = False,
    recovery_key: Annotated[
        Path | None, Option(metavar="FILE", help="Opens a backup that this machine's key does not.")
    ] = None,
    *,
    local: options.Local,
    json: options.Json = False,
) -> None:
    """Verify a backup, name the subjects that it brings back, and make it the gallery. Stop the daemon first."""
    from edged.gallery import checking, restoring
    from edged.service.journal import note
    from edged.service.journal.copies import restore_journal

    folder, key = local.files()
    refuse_foreign(folder)
    backup_key = restoring.backup_key(backup, key, recovery_key)
    report = checking.verified(backup, backup_key, progress)
    changes = restoring.differences(backup, backup_key, folder, key)
    if not json:
        state = "usable" if report.problems else "sound"
        say(f"The backup is {state}: {report.subjects:,} subjects with {report.prints:,} prints.")
        name_subjects("It has a damaged print of", report.damaged_subjects)
        if changes.returning is None:
            say("The gallery is too damaged to list, or has another key. The backup may bring back removed subjects.")
        name_subjects("It brings back", changes.returning)
        name_subjects("It loses", changes.lost)
        name_subjects("It undoes changes to", changes.reverted)
    if not dry_run:
        try:
            restoring.restore(
                backup,
                folder,
                key,
                recovery_key,
                overwrite=overwrite,
                also=lambda new: restore_journal(backup, folder, new),
                progress=progress,
            )
        except EdgedError as error:
            error.details |= asdict(changes)
            raise
        note(folder, "restore")
    if json:
        counts = {"subjects": report.subjects, "prints": report.prints, "damaged_subjects": report.damaged_subjects}
        show_json({"restored": not dry_run, **counts, **asdict(changes)})
    else:
        say("Nothing was changed." if dry_run else f"Restored to {folder}.")
