"""`edged restore`."""

from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from edged.api.errors import EdgedError
from edged.cli import options
from edged.cli.access import refuse_foreign
from edged.cli.output import advise, name_subjects, progress, say, show_differences, show_json

if TYPE_CHECKING:
    from edged.jobs.restoring.planning import RestorePlan


def restore(
    backup: Annotated[Path, Argument(metavar="BACKUP", help="A folder made by `edged backup`.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a gallery that is there.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Verify and name the changes, but make none.")] = False,
    recovery_key: Annotated[
        Path | None, Option(metavar="FILE", help="Opens a backup that this machine's key does not.")
    ] = None,
    removed_too: options.RemovedToo = False,
    reinstate: options.Reinstate = False,
    *,
    local: options.Local,
    json: options.Json = False,
) -> None:
    """Verify a backup and make it the gallery. What was withdrawn since stays withdrawn. Stop the daemon first."""
    from edged.clock.clock import restore_clock, saved_time
    from edged.fleet.head.binding import allow_restored
    from edged.gallery.contents import Contents
    from edged.gallery.folder import secret_of
    from edged.gallery.maintenance import checking, restoring
    from edged.gallery.reader import Reader
    from edged.jobs.restoring.amending import amend
    from edged.jobs.restoring.planning import plan_restore
    from edged.service.journal.copies import journalled, last_time, restore_journal, secrets_of

    folder, key = local.files()
    refuse_foreign(folder)
    backup_key = restoring.backup_key(backup, key, recovery_key)

    def secrets() -> list[bytes]:
        return [*secrets_of(folder, key, recovery_key), *secrets_of(backup, backup_key)]

    @cache
    def plan() -> "RestorePlan":
        journal = journalled(folder, secrets())
        return plan_restore(saved, folder, key, journal, removed_too=removed_too, reinstate=reinstate)

    def complete(new: Path) -> None:
        """The plan is made here, where no daemon can change the gallery any more."""
        amend(new, key, saved, plan())
        then, now = (saved_time(each) or last_time(each, secrets()) for each in (backup, folder))
        restore_clock(then, now, new)
        restore_journal(backup, folder, secrets(), new, secret_of(new, key))
        allow_restored(folder, new, key)

    with Reader(backup, backup_key, progress) as reader, reader.one_moment():
        saved = Contents(reader)
        report = checking.verified(saved, progress)
        if not json:
            state = "usable" if report.problems else "sound"
            say(f"The backup is {state}: {report.subjects:,} subjects with {report.prints:,} prints.")
            name_subjects("It has a damaged print of", report.damaged_subjects)
            name_subjects("It has lost the record, and so suspends", report.lost_records)
        try:
            if not dry_run:
                restoring.restore(
                    saved, folder, key, recovery_key, overwrite=overwrite, also=complete, progress=progress
                )
        except EdgedError as error:
            error.details |= _fields(plan())
            if not json:
                _tell(plan())
            raise
        fields = _fields(plan())
    if json:
        counts = {"subjects": report.subjects, "prints": report.prints, "damaged_subjects": report.damaged_subjects}
        show_json({"restored": not dry_run, **counts, "lost_records": report.lost_records, **fields})
    else:
        _tell(plan())
        say("Nothing was changed." if dry_run else f"Restored to {folder}.")


def _fields(plan: "RestorePlan") -> dict[str, Any]:
    """The first three are nil if the gallery cannot be listed."""
    compared = {
        "returning": sorted(plan.returning),
        "lost": sorted(person.name for person in plan.lost),
        "reverted": sorted(each.changed.get("subject", [each.subject])[0] for each in plan.differences if each.changed),
    }
    return (compared if plan.is_known else dict.fromkeys(compared)) | {
        "stay_removed": sorted(plan.stay_removed),
        "in_doubt": sorted(plan.in_doubt),
        "differences": list(map(asdict, plan.differences)),
        "hours_kept": {group: hours.text for group, hours in plan.hours.items()},
        "hours_reverted": {group: hours.text for group, hours in plan.hours_back.items()}
        | dict.fromkeys(plan.hours_lost),
    }


def _tell(plan: "RestorePlan") -> None:
    fields = _fields(plan)
    if not plan.is_known:
        say("The gallery is gone, damaged or has another key, so some who were removed or suspended may come back.")
    elif not plan.is_compared:
        say("There is no gallery to compare with, so whoever was removed or suspended after the backup comes back.")
    name_subjects("It brings back", fields["returning"])
    name_subjects("It loses", fields["lost"])
    name_subjects("It leaves removed", fields["stay_removed"])
    name_subjects("The journal tells of later changes that are lost, so it suspends", fields["in_doubt"])
    for differences in sorted(plan.differences, key=lambda each: each.subject):
        show_differences(differences, "the backup")
    for group, hours in fields["hours_kept"].items():
        say(f"The group {group} keeps its present hours: {hours}")
    for group, hours in fields["hours_reverted"].items():
        say(f"The group {group} gets the backup's hours: {hours or 'always'}")
    advise(plan.differences, bool(plan.stay_removed))
    if plan.forgets_leavers:
        say("The names of some leavers are lost, so files will enrol nobody new. `edged check` says what to do.")
    if plan.in_doubt:
        say("Look at each with `edged events --subject`, or give --reinstate to take them as the backup has them.")
