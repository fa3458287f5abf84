"""`edged check`."""

from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from edged.api.errors import BadRequestError
from edged.cli import options
from edged.cli.access import refuse_foreign
from edged.cli.output import ERROR_EXIT, complain, name_subjects, progress, say, show_json

if TYPE_CHECKING:
    from edged.gallery.maintenance.repairing import Repair

_REPORTED = ("subjects", "prints", "unerased", "encrypted", "problems", "damaged_subjects", "lost_records")


def check(
    repair: Annotated[
        bool, Option("--repair", help="Mend the files, and delete damaged prints. Stop the daemon first.")
    ] = False,
    backup: Annotated[
        Path | None,
        Option("--from", metavar="BACKUP", help="With --repair: take damaged prints and records from this backup."),
    ] = None,
    recovery_key: Annotated[
        Path | None, Option(metavar="FILE", help="With --from: opens a backup that this machine's key does not.")
    ] = None,
    accept_loss: Annotated[
        bool, Option("--accept-loss", help="With --repair: go on without what cannot be mended.")
    ] = False,
    *,
    local: options.Local,
    json: options.Json = False,
) -> None:
    """Verify a gallery or a backup, with its journal, also while it is served. Exits 2 if it is damaged."""
    from edged.gallery import files
    from edged.gallery.maintenance import checking
    from edged.service.journal.copies import journal_fault, secrets_of

    if (backup or accept_loss) and not repair:
        raise BadRequestError("--from and --accept-loss go with --repair.")
    if recovery_key and not backup:
        raise BadRequestError("--recovery-key goes with --from. To check a backup, give its key as --gallery-key.")
    folder, key = local.files()
    done = _repair(folder, key, backup, recovery_key, accept_loss) if repair else None
    report = checking.check(folder, key, progress)
    repairable = bool(report.problems) and not report.unreadable
    if fault := journal_fault(folder, secrets_of(folder, key)):
        report.problems.append(f"The journal is damaged: {fault}. `edged check --repair` keeps its sound events.")
    report.problems += files.losses(folder).values()
    if json:
        fields = {name: getattr(report, name) for name in _REPORTED}
        show_json({"ok": not report.problems, **fields} | ({"repair": asdict(done)} if done else {}))
    else:
        if done:
            _tell(done)
        name_subjects("A print is damaged for", report.damaged_subjects)
        name_subjects("The record is damaged for", report.lost_records)
        if not report.problems:
            state = "sound and encrypted" if report.encrypted else "sound"
            waiting = f" {report.unerased:,} removed prints await erasure." if report.unerased else ""
            say(f"The gallery is {state}: {report.subjects:,} subjects with {report.prints:,} prints.{waiting}")
    for problem in report.problems:
        complain(f"edged: {problem}")
    if repairable:
        complain("edged: `edged check --repair` mends the gallery. Add --from BACKUP, or it gives up what is damaged.")
    if report.problems:
        raise typer.Exit(ERROR_EXIT)


def _repair(
    folder: Path, key: Path | None, backup: Path | None, recovery_key: Path | None, accept_loss: bool
) -> "Repair":
    from edged.gallery import files
    from edged.gallery.maintenance.repairing import repair
    from edged.gallery.maintenance.restoring import backup_key
    from edged.gallery.reader import Reader
    from edged.gallery.store import locks
    from edged.service.journal import note
    from edged.service.journal.copies import repair_journal, secrets_of

    refuse_foreign(folder)
    with Reader(backup, backup_key(backup, key, recovery_key), progress) if backup else nullcontext() as saved:
        done = repair(folder, key, saved, accept_loss=accept_loss, progress=progress)
    with files.storage_errors(folder), locks.own(folder):
        for secret in secrets_of(folder, key):
            repair_journal(folder, secret)
    if done.mended or done.given_up:
        note(folder, "repair", reason="lost_file" if done.given_up else "mended")
    return done


def _tell(done: "Repair") -> None:
    if done.mended:
        say(f"Files mended with no loss: {done.mended:,}.")
    for path in done.given_up:
        say(f"Went on without what was lost of {path}.")
    if done.given_up:
        say("People may be missing, and a late removal or suspension may be undone. Compare with `edged events`.")
    name_subjects("Took the record from the backup for", sorted(done.records_restored))
    name_subjects("Suspended, until you have put their details and dates right,", sorted(done.suspended))
    name_subjects("Took a print from the backup for", sorted(set(done.restored)))
    name_subjects("Deleted a print, which must be enrolled again, of", sorted(set(done.dropped)))
