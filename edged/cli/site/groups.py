"""The commands on groups, their hours, and who may pass."""

from datetime import datetime
from typing import Annotated

from typer import Argument, Exit, Option

from edged.api.errors import BadRequestError
from edged.api.wire import Reply
from edged.cli import options
from edged.cli.access import reach
from edged.cli.output import NO_MATCH_EXIT, complain, say, show_json, show_table
from edged.formats.sheets.dates import moment

HOURS = "In OpenStreetMap's opening_hours form, such as 'Mo-Fr 07:00-19:00; PH off'."


def groups(*, target: options.Target, json: options.Json = False) -> None:
    """List the groups, with their sizes and hours."""
    with reach(target.settings()) as gallery:
        reply = gallery.groups()
    if json:
        show_json(reply)
    else:
        show_table(
            ("group", "size", "hours"), ((each["group"], each["size"], _hours(each)) for each in reply["groups"])
        )


def set_group(
    group: Annotated[str, Argument(metavar="GROUP", help="The group's name.")],
    hours: Annotated[str | None, Option(metavar="TEXT", help=HOURS)] = None,
    always: Annotated[bool, Option("--always", help="Lift the group's hours.")] = False,
    country: Annotated[
        str | None, Option(metavar="CODE", help="Whose public holidays PH means, such as DE. By default the zone's.")
    ] = None,
    *,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Set the hours in which a group lets its members in, and show the week that results."""
    if (hours is None) != always:
        raise BadRequestError("Give either --hours TEXT or --always.", reason="usage")
    with reach(target.settings()) as gallery:
        reply = gallery.set_group(group, hours, country=country)
    if json:
        show_json(reply)
        return
    say(f"{reply['group']} lets its members in: {_hours(reply)}")
    if reply["week"] is not None:
        state = "open:" if reply["week"] else "never open."
        say(f"In the seven days from today, in {reply['zone'] or 'local time'}, it is {state}")
    for opens, closes in reply["week"] or ():
        say(f"  {datetime.fromisoformat(opens):%a %Y-%m-%d %H:%M} to {datetime.fromisoformat(closes):%a %H:%M}")
    if not reply["size"]:
        complain("Nobody is in that group yet.")


def explain(
    subject: options.Subject,
    device: Annotated[str, Argument(metavar="DEVICE", help="A name from `edged keys list`.")],
    at: Annotated[str | None, Option(metavar="TIME", help="Such as '2027-03-01 18:30'. By default now.")] = None,
    date_order: options.DateOrder = None,
    *,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Say whether a subject would pass at a device, and by which rule. It exits 1 if they would not."""
    time = moment(at or "", order=date_order, name="--at")
    with reach(target.settings()) as gallery:
        reply = gallery.explain(subject, device, at=time)
    if json:
        show_json(reply)
    else:
        when = f"{datetime.fromisoformat(reply['local_time']):%a %Y-%m-%d %H:%M} ({reply['zone'] or 'local time'})"
        how = f", with {' or '.join(reply['factors'])}" if reply["passes"] else ""
        say(f"{subject} would {'pass' if reply['passes'] else 'not pass'} at {device} on {when}{how}.")
        say(reply["rule"])
    if not reply["passes"]:
        raise Exit(NO_MATCH_EXIT)


def _hours(group: Reply) -> str:
    return f"{group['hours'] or 'always'}{f' (holidays of {country})' if (country := group['country']) else ''}"
