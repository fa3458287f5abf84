"""`edged restore`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edged.api.errors import EdgedError
from edged.cli import options
from edged.cli.access import refuse_foreign
from edged.cli.output import progress, say, show_json

MOST_NAMED = 100


def restore(
    backup: Annotated[Path, Argument(metavar="BACKUP", help="A folder made by `edged backup`.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a gallery that is there.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Verify and name the changes, but make none.")] = False,
    *,
    local: options.Local,
    json: options.Json = False,
) -> None:
    """Verify a backup, name the subjects that it brings back, and make it the gallery. Stop the daemon first."""
    from edged.gallery import backups

    folder = local.folder()
    refuse_foreign(folder)
    report = backups.verified(backup, progress)
    changes = backups.differences(backup, folder)
    if not json:
        say(f"The backup is sound: {report.subjects:,} subjects with {report.prints:,} prints.")
        if changes.returning is None:
            say("The gallery is too damaged to list, so the backup may bring back subjects who were removed.")
        _name("It brings back", changes.returning)
        _name("It loses", changes.lost)
    if not dry_run:
        try:
            backups.restore(backup, folder, overwrite=overwrite, progress=progress)
        except EdgedError as error:
            error.details |= asdict(changes)
            raise
    if json:
        show_json({"restored": not dry_run, "subjects": report.subjects, "prints": report.prints, **asdict(changes)})
    else:
        say("Nothing was changed." if dry_run else f"Restored to {folder}.")


def _name(heading: str, subjects: list[str] | None) -> None:
    if not subjects:
        return
    say(f"{heading} {len(subjects):,} subject{'s' * (len(subjects) > 1)}:")
    for subject in subjects[:MOST_NAMED]:
        say(f"  {subject}")
    if len(subjects) > MOST_NAMED:
        say(f"  and {len(subjects) - MOST_NAMED:,} more, whom --json names")
