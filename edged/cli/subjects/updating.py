"""`edged update --manifest`, and the one change of a record that it shares with `edged update SUBJECT`."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edged.api.errors import BadRequestError, EdgedError, NotFoundError
from edged.api.operations import Operations
from edged.api.wire import Reply
from edged.cli import options
from edged.cli.output import progress
from edged.cli.subjects.record import Fields
from edged.cli.subjects.sheet import SheetOptions, reach_for_sheet

if TYPE_CHECKING:
    from edged.jobs.applicant import Applicant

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
    manifest: Path,
    fields: Fields,
    groups: Moves,
    removed_too: bool,
    sheet: SheetOptions,
    target: options.Target,
    json: bool,
) -> None:
    from edged.api.requests import RecordFields, validated
    from edged.cli.subjects.report import Report
    from edged.jobs.applicant import Applicant
    from edged.jobs.bulk import check_sheet, enroll_people
    from edged.jobs.storing import was_removed

    people = sheet.people(manifest, fields.date_order, os.path.lexists if removed_too else None)
    common, settings = fields.record(), target.settings()
    validated(RecordFields, {"subject": "anyone", **common})  # a bad option is one error, not one for every row
    if not (common or any(groups) or removed_too or any(person.record or person.faults for person in people)):
        raise BadRequestError(f"{manifest} sets nothing. Give it a column such as groups, valid_until or suspended.")
    report = Report(manifest, json, sheet.dry_run)
    counts = Counter(updated=0, unchanged=0, refused=0)
    is_written_back = (common or any(groups)) and not sheet.dry_run
    names = set() if is_written_back else {person.subject for person in people}
    with reach_for_sheet(settings, report, names, create=False) as gallery:
        check_sheet(gallery, people, "enroller", [*(common.get("groups") or ()), *groups[0]])
        for person in progress(people, len(people), "Updating"):
            if removed_too and not person.faults and was_removed(gallery, person.subject)["removed"]:
                defaults = {"default_dpi": settings.dpi}
                (applicant,) = enroll_people(gallery, None, [person], defaults, "new", False, removed_too=True)
            else:
                applicant = Applicant.of(replace(person, rows=[]), person.record)
            _update_row(gallery, applicant, common, groups)
            report.note(applicant)
            counts["updated" if applicant.fate == "added" else applicant.fate] += 1
    figures = {"updated": counts["updated"], "unchanged": counts["unchanged"]}
    report.finish(figures, [report.tally(len(people), "subjects", counts)], advise_removed=False)


def _update_row(gallery: Operations, applicant: "Applicant", common: dict[str, Any], groups: Moves) -> None:
    """Updates one subject. The cells may be out of date, but the options that fill their gaps are today's.

    A row that is refused can still suspend its subject.
    """
    from edged.jobs.storing import is_subject_fault, send_cells, suspend, was_removed

    stated, reinstate = dict(applicant.record), common.get("suspended") is False
    if "groups" in stated:
        stated["groups"] = sorted({*stated["groups"], *groups[0]} - set(groups[1]))
    reply = None
    try:
        reply = gallery.get(applicant.subject)
        applicant.held = None if applicant.is_returning else reply
        if not applicant.errors:
            reply = send_cells(gallery, reply, applicant.cells(reinstate), reinstate)
            if (gaps := _gaps(applicant.record, common)) or any(groups):
                reply = changed(gallery, reply, gaps, groups)
            applicant.is_stored = True
    except EdgedError as error:
        if not is_subject_fault(error):
            raise
        if isinstance(error, NotFoundError) and (fate := was_removed(gallery, applicant.subject)["fate"]):
            error.message = f"{fate}."
        if not applicant.refusals():
            applicant.refuse(error)
    if reply:
        applicant.note(reply, stated if applicant.is_stored else {})
    applicant.suspend = common.get("suspended") is True and "suspended" not in stated
    if applicant.held and not applicant.is_stored and (applicant.suspend or stated.get("suspended")):
        suspend(gallery, applicant)


def _gaps(cells: dict[str, Any], common: dict[str, Any]) -> dict[str, Any]:
    """The options for which a row has no cell."""
    stated = {name.casefold() for name in cells.get("details", ())}
    gaps = {name: value for name, value in common.items() if name not in cells and name != "details"}
    if details := {name: value for name, value in common.get("details", {}).items() if name.casefold() not in stated}:
        gaps["details"] = details
    return gaps
