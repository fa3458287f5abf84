"""`edged update --manifest`, and the one change of a record that it shares with `edged update SUBJECT`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Exit

from edged.api.errors import BadRequestError, EdgedError, NotFoundError
from edged.api.operations import Operations
from edged.api.settings import Settings
from edged.api.wire import Reply, error_fields
from edged.cli import options
from edged.cli.access import reach
from edged.cli.output import ERROR_EXIT, advise, complain, name_subjects, progress, say, show_differences, show_json
from edged.cli.subjects.record import Fields
from edged.formats.sheets.dates import Order

if TYPE_CHECKING:
    from edged.formats.sheets.differences import Differences

Moves = tuple[list[str], list[str]]
"""The groups to join, and the groups to leave."""


def changed(
    gallery: Operations, held: Reply, record: dict[str, Any], groups: Moves, rename: str | None = None
) -> Reply:
    from edged.formats.sheets.personnel import laid_over

    fields = laid_over(held, record)
    joining, leaving = groups
    if joining or leaving:
        fields["groups"] = sorted({*(held | fields)["groups"], *joining} - set(leaving))
    return gallery.update(held["subject"], rename=rename, **fields)


def update_listed(
    manifest: Path, fields: Fields, groups: Moves, removed_too: bool, target: options.Target, json: bool
) -> None:
    from edged.formats.sheets.personnel import records
    from edged.formats.sheets.table import read_table
    from edged.jobs.storing import is_subject_fault

    listed = records(read_table(manifest, manifest.read_bytes(), ("subject",)), fields.date_order, complain)
    common, settings = fields.record(), target.settings()
    if not (listed and (common or any(groups) or any(listed.values()))):
        raise BadRequestError(f"{manifest} sets nothing. Give it a column such as groups, valid_until or suspended.")
    differences, refused, returned = [], [], []
    with reach(settings) as gallery:
        if removed_too:
            returned = _enroll_missing(gallery, manifest, fields.date_order, settings)
        for subject, cells in progress(listed.items(), len(listed), "Updating"):
            try:
                told = _update_row(gallery, subject, cells, common, groups)
            except EdgedError as error:
                if not is_subject_fault(error):
                    raise
                refused.append({"subject": subject, "error": error_fields(error)})
                complain(f"Refused {subject}: {error.message} [{error.code}]")
                continue
            if told:
                differences.append(told)
                if not json:
                    show_differences(told, "the list")
    updated = len({each.subject for each in differences if each.changed}.union(returned))
    unchanged = len(listed) - updated - len(refused)
    if json:
        lists = {"refused": refused, "returned": returned, "differences": list(map(asdict, differences))}
        show_json({"updated": updated, "unchanged": unchanged, **lists})
    else:
        name_subjects("It brings back", returned)
        say(f"Of {len(listed):,} subjects: {updated:,} updated, {unchanged:,} unchanged, {len(refused):,} refused.")
        advise(differences, removed=False)
    if refused:
        raise Exit(ERROR_EXIT)


def _update_row(
    gallery: Operations, subject: str, cells: dict[str, Any], common: dict[str, Any], groups: Moves
) -> "Differences":
    """Updates one subject. The cells may be out of date, but the options that fill their gaps are today's."""
    from edged.formats.sheets.differences import Differences
    from edged.jobs.storing import update_from_file, was_removed

    try:
        reply = held = gallery.get(subject)
    except NotFoundError as error:
        if fate := was_removed(gallery, subject)["fate"]:
            error.message = f"{fate}."
        raise
    if cells:
        reply = update_from_file(gallery, held["subject"], cells, common.get("suspended") is False)
    stated = {name.casefold() for name in cells.get("details", ())}
    gaps = {name: value for name, value in common.items() if name not in cells and name != "details"}
    if details := {name: value for name, value in common.get("details", {}).items() if name.casefold() not in stated}:
        gaps["details"] = details
    if gaps or any(groups):
        reply = changed(gallery, reply, gaps, groups)
    moved = (
        {"groups": sorted({*cells["groups"], *groups[0]} - set(groups[1]))} if cells.get("groups") is not None else {}
    )
    return Differences.of(held, reply, cells | moved)


def _enroll_missing(gallery: Operations, manifest: Path, order: Order | None, settings: Settings) -> list[str]:
    """Brings back those of the manifest's people who were removed here, and nobody who is new."""
    from edged.formats.sheets.manifest import rows
    from edged.jobs.bulk import enroll_rows
    from edged.jobs.storing import was_removed

    defaults = {"default_dpi": settings.dpi}
    listed = rows(manifest, records=True, order=order, notice=lambda _: None)
    removed = {subject for subject in {row.subject for row in listed} if was_removed(gallery, subject)["removed"]}
    missing = [row for row in listed if row.subject in removed]
    entries = list(enroll_rows(gallery, None, missing, defaults, "new", False, removed_too=True))
    for entry in entries:
        if entry.differences and "suspended" in entry.differences.kept:
            complain(f"{entry.row.subject} was shut out before the removal, so comes back suspended.")
        if entry.error:
            complain(f"Refused {entry.row.path}: {entry.error.message} [{entry.error.code}]")
    return sorted({entry.row.subject for entry in entries if not entry.error})
