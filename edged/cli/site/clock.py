"""`edged clock`."""

from typing import Annotated

from typer import Exit, Option

from edged.cli import options
from edged.cli.access import reach
from edged.cli.output import ERROR_EXIT, complain, say, show_json
from edged.formats.sheets.dates import spelled


def clock(
    confirm: Annotated[
        bool, Option("--confirm", help="The clock is right: go by it, and erase whoever is due by it.")
    ] = False,
    *,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Show the time that the gallery goes by. Exits 2 if the clock has jumped."""
    with reach(target.settings()) as gallery:
        reply = gallery.confirm_clock() if confirm else gallery.clock()
    if json:
        show_json(reply)
    elif reply["problem"]:
        complain(f"edged: {reply['problem']}")
    else:
        say(f"The clock shows {spelled(reply['time'])}, and {'is confirmed' if confirm else 'has not jumped'}.")
        say(f"Erasure goes by {spelled(reply['passed'])}, which is known to have passed.")
    if reply["due"] and not json:
        fate = "" if confirm else ", and whom --confirm erases"
        say(f"Subjects who are due for erasure by the clock{fate}: {reply['due']:,}.")
    if reply["jump"]:
        raise Exit(ERROR_EXIT)
