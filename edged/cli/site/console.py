"""`edged console`."""

from typing import Annotated, Literal

from typer import Argument, Option

from edged.api.errors import BadRequestError, NotFoundError, UnavailableError
from edged.api.operations import Operations
from edged.api.wire import Reply
from edged.cli import options
from edged.cli.access import has_daemon, reach
from edged.cli.output import complain, say, show_json

USUAL_NAME = "console"


def console(
    name: Annotated[
        str, Argument(metavar="NAME", help="The token to sign in as, which the journal will name.")
    ] = USUAL_NAME,
    role: Annotated[
        Literal["enroller", "operator"] | None, Option(help="Make the token with this role, if there is none yet.")
    ] = None,
    group: Annotated[
        list[str] | None, Option(metavar="NAME", help="Confine a new token to a group. Repeatable.")
    ] = None,
    *,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Print a link that signs one browser in to the console."""
    settings = target.settings()
    if not has_daemon(settings):
        message = f"No daemon serves {settings.data}. Start one: edged serve --http 127.0.0.1:9748"
        raise UnavailableError(message, reason="unreachable")
    with reach(settings) as daemon:
        link = sign_in_link(daemon, name, role, group)
    if json:
        show_json(link)
    else:
        complain(f"Open this within {link['minutes']} minutes. It signs in once, as the {link['role']} {name}.")
        say(link["url"])


def sign_in_link(
    daemon: Operations, name: str = USUAL_NAME, role: str | None = None, groups: list[str] | None = None
) -> Reply:
    """Only the usual name is made unasked, or a slip in a receptionist's would hand them an operator's link."""
    from edged.api.desk import CONSOLE_RATE

    try:
        link = daemon.call("sign_in_link", name=name)
    except NotFoundError as error:
        if not role and name != USUAL_NAME:
            error.message += " To make it, add --role enroller or --role operator."
            raise
        daemon.call("add_key", name=name, token=True, role=role or "operator", groups=groups or None, rate=CONSOLE_RATE)
        return daemon.call("sign_in_link", name=name)
    if role not in (None, link["role"]) or (groups and set(groups) != set(link["groups"] or ())):
        raise BadRequestError(f"{name} is listed with another role or other groups. Choose another name.")
    return link
