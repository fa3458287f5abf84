"""`edged import`: join another site's gallery to this one."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from edged.api.errors import BadRequestError, StorageError
from edged.cli import options
from edged.cli.access import reach
from edged.cli.output import ERROR_EXIT, complain, progress, say, show_json
from edged.cli.single import any_gallery

REMEDIES = {
    "name": "For a name that is taken, run this again with --suffix ' (north)' or the like.",
    "finger": "For a finger that is here already, run this again with --allow-duplicate, then `edged merge`.",
    "person": "For one person at both sites, run this again with --suffix and --allow-duplicate, then `edged merge`.",
    "record": "To take somebody's other prints or record, `edged remove` them and run this again with --removed-too.",
    "removed": "To bring back those who were removed here, run this again with --removed-too.",
}


def import_(
    source: Annotated[Path, Argument(metavar="GALLERY", help="The folder of another gallery, or of a backup.")],
    source_key: Annotated[
        Path | None, Option(metavar="FILE", help="Its key or recovery key. By default this gallery's key.")
    ] = None,
    suffix: Annotated[str, Option(metavar="TEXT", help="Add this to a name that is taken here.")] = "",
    allow_duplicate: options.AllowDuplicate = False,
    removed_too: Annotated[bool, Option("--removed-too", help="Bring back those who were removed here.")] = False,
    add_group: Annotated[list[str] | None, Option(metavar="NAME", help="Put the newcomers in this group too.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Report the clashes, and import nobody.")] = False,
    *,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Bring in another gallery's subjects, with their records and exact templates.

    A subject whose name or finger is here already is reported and left out. After an interruption, run it again.
    """
    from edged.gallery.reader import everybody
    from edged.jobs.joining import Joiner

    settings = target.settings()
    if not (settings.connect or settings.key) and source.resolve() == settings.data.resolve():
        raise BadRequestError(f"{source} is this very gallery. --data names the one to import into.")
    try:
        total, people = everybody(source, source_key or settings.gallery_key)
    except StorageError as error:
        if error.reason in ("key_needed", "wrong_key") and not source_key:
            error.message = f"The gallery in {source} is encrypted. Give its key or recovery key with --source-key."
        raise
    counts = Counter(imported=0, already_here=0, due_for_erasure=0, left_out=0)
    clashes: list[dict[str, Any]] = []
    with any_gallery(settings) if dry_run else reach(settings, create=True) as gallery:
        groups = options.group_names(add_group) or []
        joiner = Joiner(
            gallery,
            suffix=suffix,
            allow_duplicate=allow_duplicate,
            removed_too=removed_too,
            groups=groups,
            dry_run=dry_run,
        )
        for whole in progress(people, total, "Checking" if dry_run else "Importing"):
            outcome = joiner.bring(whole)
            counts[outcome.fate] += 1
            subject = whole.person.name
            clashes += [{"subject": subject, **asdict(clash), "imported_as": outcome.name} for clash in outcome.clashes]
            if outcome.clashes:
                fate = f"comes in as {outcome.name!r}" if outcome.name else "is left out"
                complain(f"{subject} {fate}. {' '.join(clash.message for clash in outcome.clashes)}")
    if json:
        show_json({**counts, "clashes": clashes, "dry_run": dry_run})
    else:
        _summarise(total, counts, {clash["kind"] for clash in clashes if not clash["imported_as"]}, dry_run)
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
