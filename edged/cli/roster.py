"""The commands that show and change who is enrolled."""

from itertools import islice
from typing import Annotated

from typer import Option

from edged.api.wire import Reply
from edged.cli import options
from edged.cli.access import reach
from edged.cli.output import PATTERNS, plain, say, show_json, show_table
from edged.formats.positions import FINGERS


def list_(
    after: Annotated[str | None, Option(metavar="SUBJECT", help="Start after this subject.")] = None,
    limit: Annotated[int | None, Option(min=1, help="The most subjects to list. By default all.")] = None,
    *,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """List the subjects, one a line."""
    with reach(target.settings()) as gallery:
        everyone = gallery.subjects(after)
        subjects = list(islice(everyone, limit))
        more = next(everyone, None) is not None
    if json:
        show_json({"subjects": subjects, "next": subjects[-1] if more else None})
    elif subjects:
        print("\n".join(map(plain, subjects)))


def show(
    subject: options.Subject,
    *,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Show a subject's prints."""
    with reach(target.settings()) as gallery:
        reply = gallery.get(subject)
    if json:
        show_json(reply)
    else:
        say(reply["subject"])
        show_prints(reply)


def show_prints(reply: Reply) -> None:
    rows = ((FINGERS[held["finger"]], held["quality"], PATTERNS.get(held["pattern"], "")) for held in reply["prints"])
    show_table(("finger", "quality", "pattern"), rows)


def remove(
    subject: options.Subject,
    finger: Annotated[int | None, Option(help="Remove only the prints of this ISO position.")] = None,
    *,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Remove a subject, or one of their fingers."""
    with reach(target.settings()) as gallery:
        reply = gallery.remove(subject, finger=finger)
    if json:
        show_json(reply)
    else:
        say(f"Removed {reply['removed']} of {subject}'s prints.")


def info(
    *,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Show the gallery's size and model."""
    with reach(target.settings()) as gallery:
        reply = gallery.info()
    if json:
        show_json(reply)
    else:
        for name, value in reply.items():
            say(f"{name}: {value}")
