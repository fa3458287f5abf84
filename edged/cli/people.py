"""The commands that change a subject's record."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from edged.api.errors import BadRequestError, EdgedError, ForbiddenError, NotFoundError, TooLargeError
from edged.api.operations import Operations
from edged.api.wire import Reply, error_fields
from edged.cli import options
from edged.cli.access import reach
from edged.cli.output import ERROR_EXIT, complain, progress, say, show_json
from edged.cli.record import Fields, show_subject

Moves = tuple[list[str], list[str]]
"""The groups to join, and those to leave."""


def update(
    subject: Annotated[str | None, Argument(metavar="SUBJECT", help="Whose record to change.")] = None,
    rename: Annotated[str | None, Option(metavar="NAME", help="A new name. The id and the history stay.")] = None,
    add_group: Annotated[list[str] | None, Option(metavar="NAME", help="Join a group, and stay in the others.")] = None,
    remove_group: Annotated[list[str] | None, Option(metavar="NAME", help="Leave a group.")] = None,
    manifest: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Change every subject that this lists, by its columns.")
    ] = None,
    *,
    fields: Fields,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Change a subject's name, groups, details, dates or suspension.

    What is not mentioned is kept. A DATE is in local time, and a last day counts whole.
    """
    record = fields.record()
    groups = options.group_names(add_group) or [], options.group_names(remove_group) or []
    if manifest and subject is None and rename is None:
        _update_listed(manifest, fields, groups, target, json)
        return
    if manifest or subject is None:
        raise BadRequestError("Give either a subject, or --manifest without --rename.", reason="usage")
    if not (record or any(groups) or rename is not None):
        raise BadRequestError(
            "Say what to change, or give a spreadsheet with --manifest. See `edged update --help`.", reason="usage"
        )
    with reach(target.settings()) as gallery:
        held = gallery.get(subject)
        if strange := set(groups[1]) - set(held["groups"]):
            if (own := gallery.info()["groups"]) and (foreign := strange - set(own)):
                raise ForbiddenError(f"This key does not cover the group {min(foreign)!r}.", reason="group")
            its = ", ".join(held["groups"]) or "none"
            raise NotFoundError(f"{subject} is not in {min(strange)!r}. Their groups: {its}.", reason="no_group")
        reply = _changed(gallery, held, record, groups, rename)
    _show("Updated", reply, json)


def _changed(
    gallery: Operations, held: Reply, record: dict[str, Any], groups: Moves, rename: str | None = None
) -> Reply:
    from edged.formats.personnel import laid_over

    fields = laid_over(held, record)
    joining, leaving = groups
    if joining or leaving:
        fields["groups"] = sorted({*(held | fields)["groups"], *joining} - set(leaving))
    return gallery.update(held["subject"], rename=rename, **fields)


def _update_listed(manifest: Path, fields: Fields, groups: Moves, target: options.Target, json: bool) -> None:
    from edged.formats.personnel import filled, records
    from edged.formats.table import read_table

    listed = records(read_table(manifest, manifest.read_bytes(), ("subject",)), fields.date_order, complain)
    common = fields.record()
    if not (listed and (common or any(groups) or any(listed.values()))):
        raise BadRequestError(f"{manifest} sets nothing. Give it a column such as groups, valid_until or suspended.")
    updated = 0
    refused = []
    with reach(target.settings()) as gallery:
        for subject, record in progress(listed.items(), len(listed), "Updating"):
            try:
                held = gallery.get(subject)
                reply = _changed(gallery, held, filled(record, common), groups)
                updated += reply["changed_at"] != held["changed_at"]
            except EdgedError as error:
                if not isinstance(error, BadRequestError | NotFoundError | TooLargeError):
                    raise
                refused.append({"subject": subject, "error": error_fields(error)})
                complain(f"Refused {subject}: {error.message} [{error.code}]")
    unchanged = len(listed) - updated - len(refused)
    if json:
        show_json({"updated": updated, "unchanged": unchanged, "refused": refused})
    else:
        say(f"Of {len(listed):,} subjects: {updated:,} updated, {unchanged:,} unchanged, {len(refused):,} refused.")
    if refused:
        raise Exit(ERROR_EXIT)


def merge(
    subject: Annotated[str, Argument(metavar="SUBJECT", help="The name that goes.")],
    staying: Annotated[str | None, Argument(metavar="INTO", help="The name that stays.")] = None,
    into: Annotated[str | None, Option(metavar="SUBJECT", help="The same as INTO.")] = None,
    *,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Make one subject of two who are the same person. It cannot be undone."""
    names = [name for name in (staying, into) if name is not None]
    if len(names) != 1:
        raise BadRequestError("Name the subject who stays, once: edged merge SUBJECT --into SUBJECT", reason="usage")
    with reach(target.settings()) as gallery:
        reply = gallery.merge(subject, names[0])
    _show(f"Merged {subject} into", reply, json)


def _show(deed: str, reply: Reply, json: bool) -> None:
    if json:
        show_json(reply)
    else:
        say(f"{deed} {reply['subject']}.")
        show_subject(reply)
