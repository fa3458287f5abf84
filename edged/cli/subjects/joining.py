"""`edged import`: join another site's gallery to this one."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from edged.api.errors import BadRequestError, StorageError
from edged.cli import options
from edged.cli.access import reach, refuse_converting
from edged.cli.output import ERROR_EXIT, advise, complain, name_subjects, progress, say, show_differences, show_json
from edged.cli.prints.single import any_gallery

REMEDIES = {
    "name": "For a name that is taken, run this again with --suffix ' (north)' or the like.",
    "finger": "For a finger that is here already, run this again with --allow-duplicate, then `edged merge`.",
    "person": "For one person at both sites, run this again with --suffix and --allow-duplicate, then `edged merge`.",
}
DEPARTURES = {
    "removed": "Removed here, as at the source.",
    "merged": "Merged here, as at the source.",
    "suspended": "Suspended here, because the source has removed or merged them. If that is all of them, remove them.",
}


def import_(
    source: Annotated[Path, Argument(metavar="GALLERY", help="The folder of another gallery, or of a backup.")],
    source_key: Annotated[
        Path | None, Option(metavar="FILE", help="Its key or recovery key. By default this gallery's key.")
    ] = None,
    suffix: Annotated[str, Option(metavar="TEXT", help="Add this to a name that is taken here.")] = "",
    allow_duplicate: options.AllowDuplicate = False,
    removed_too: options.RemovedToo = False,
    reinstate: options.Reinstate = False,
    add_group: Annotated[list[str] | None, Option(metavar="NAME", help="Put the newcomers in this group too.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Report the clashes and the changes, and make none.")] = False,
    *,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Bring in another gallery's subjects, with their records and exact templates.

    A subject whose name or finger is here already is reported and left out. Run it again after an
    interruption, or to take the source's later changes and removals.
    """
    from edged.gallery.reader import Reader
    from edged.jobs.joining import Joiner, departures
    from edged.service.journal.copies import journalled, secrets_of

    settings = target.settings()
    if not (settings.connect or settings.key) and source.resolve() == settings.data.resolve():
        raise BadRequestError(f"{source} is this very gallery. --data names the one to import into.")
    if dry_run:
        refuse_converting(settings)
    key = source_key or settings.gallery_key
    try:
        reader = Reader(source, key, progress)
    except StorageError as error:
        if error.reason in ("key_needed", "wrong_key") and not source_key:
            error.message = f"The gallery in {source} is encrypted. Give its key or recovery key with --source-key."
        raise
    counts = Counter(imported=0, already_here=0, due_for_erasure=0, left_out=0)
    clashes: list[dict[str, Any]] = []
    differences, departed, returned = [], [], []
    total, people = reader.state.subjects, reader.everybody()
    with reader, any_gallery(settings) if dry_run else reach(settings, create=True) as gallery:
        groups = options.group_names(add_group) or []
        joiner = Joiner(
            gallery,
            suffix=suffix,
            allow_duplicate=allow_duplicate,
            removed_too=removed_too,
            reinstate=reinstate,
            groups=groups,
            dry_run=dry_run,
        )
        hours = joiner.bring_hours(reader)
        for group, told in hours.items() if not json else ():
            say(f"The group {group} {told}")
        gone = departures(reader, journalled(source, secrets_of(source, key)).departures)
        for name, deed in filter(None, map(joiner.withdraw, gone)):
            departed.append({"subject": name, "done": deed})
            if not json:
                say(f"{name}: {DEPARTURES[deed]}")
        for whole in progress(people, total, "Checking" if dry_run else "Importing"):
            outcome = joiner.bring(whole)
            counts[outcome.fate] += 1
            subject = whole.record.name
            clashes += [{"subject": subject, **asdict(clash), "imported_as": outcome.name} for clash in outcome.clashes]
            if outcome.returned and outcome.name:
                returned.append(outcome.name)
            if outcome.differences:
                differences.append(outcome.differences)
                if not json:
                    show_differences(outcome.differences, "the source")
            if outcome.clashes:
                fate = f"comes in as {outcome.name!r}" if outcome.name else "is left out"
                complain(f"{subject} {fate}. {' '.join(clash.message for clash in outcome.clashes)}")
    if json:
        lists = {"clashes": clashes, "differences": list(map(asdict, differences)), "departed": departed}
        show_json({**counts, **lists, "returned": returned, "hours": hours, "dry_run": dry_run})
    else:
        name_subjects("It brings back", returned)
        _summarise(total, counts, {clash["kind"] for clash in clashes if not clash["imported_as"]}, dry_run)
        advise(differences, any(clash["kind"] == "removed" for clash in clashes), removed_too)
    if counts["left_out"]:
        raise Exit(ERROR_EXIT)


def _summarise(total: int, counts: Counter[str], unsettled: set[str], dry_run: bool) -> None:
    told = (
        f"{count:,} {fate.replace('_', ' ')}" for fate, count in counts.items() if count or fate != "due_for_erasure"
    )
    say(f"Of {total:,} subjects: {', '.join(told)}.{' This was a dry run, which changed nothing.' * dry_run}")
    for kind, remedy in REMEDIES.items():
        if kind in unsettled:
            say(remedy)
