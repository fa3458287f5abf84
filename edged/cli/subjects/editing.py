"""The commands that change a subject's record."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edged.api.errors import BadRequestError, ForbiddenError, NotFoundError
from edged.api.wire import Reply
from edged.cli import options
from edged.cli.access import reach
from edged.cli.output import say, show_json
from edged.cli.subjects.credentials import Credentials, moved_cards
from edged.cli.subjects.record import Fields, show_subject
from edged.cli.subjects.sheet import SheetOptions
from edged.cli.subjects.updating import changed, update_listed
from edged.formats.export.changes import dropped_in_words


def update(
    subject: Annotated[str | None, Argument(metavar="SUBJECT", help="Whose record to change.")] = None,
    rename: Annotated[str | None, Option(metavar="NAME", help="A new name. The id and the history stay.")] = None,
    add_group: Annotated[list[str] | None, Option(metavar="NAME", help="Join a group, and stay in the others.")] = None,
    remove_group: Annotated[list[str] | None, Option(metavar="NAME", help="Leave a group.")] = None,
    add_card: Annotated[list[str] | None, Option(metavar="NUMBER", help="Give a card, beside the others.")] = None,
    remove_card: Annotated[list[str] | None, Option(metavar="NUMBER", help="Take a card back.")] = None,
    unlock_pin: Annotated[bool, Option("--unlock-pin", help="Forget the wrong guesses at the PIN.")] = False,
    manifest: Annotated[
        Path | None, Option(metavar="SHEET", help="Change every subject that this lists, by its columns.")
    ] = None,
    removed_too: Annotated[
        bool, Option("--removed-too", help="With --manifest: enrol again, from its paths, those who were removed here.")
    ] = False,
    *,
    fields: Fields,
    credentials: Credentials,
    sheet: SheetOptions,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Change a subject's name, groups, details, dates, suspension, cards or PIN.

    What is not mentioned is kept. A DATE is in local time, and a last day counts whole.
    """
    if manifest and (credentials != Credentials() or add_card or remove_card or unlock_pin):
        raise BadRequestError("The options for cards, a PIN and a duress finger are for one subject.", reason="usage")
    record = fields.record() | credentials.record()
    groups = options.group_names(add_group) or [], options.group_names(remove_group) or []
    if manifest and subject is None and rename is None:
        update_listed(manifest, fields, groups, removed_too, sheet, target, json)
        return
    if manifest or subject is None:
        raise BadRequestError("Give either a subject, or --manifest without --rename.", reason="usage")
    sheet.refuse_any("--manifest")
    if removed_too:
        raise BadRequestError("--removed-too goes with --manifest.", reason="usage")
    edits = record or any(groups) or rename is not None or add_card or remove_card
    if not (edits or unlock_pin):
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
        if add_card or remove_card:
            record["cards"] = moved_cards(held | record, add_card or [], remove_card or [])
        reply = gallery.unlock_pin(subject) if unlock_pin else held
        if edits:
            reply = changed(gallery, held, record, groups, rename)
    _show("Updated", reply, json)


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
    if "dropped" in reply and not json:
        say(f"Not taken over from {subject}: {dropped_in_words(reply['dropped'])}.")


def _show(deed: str, reply: Reply, json: bool) -> None:
    if json:
        show_json(reply)
    else:
        say(f"{deed} {reply['subject']}.")
        show_subject(reply)
