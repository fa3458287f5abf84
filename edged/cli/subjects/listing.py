"""The commands that show and change who is enrolled."""

from itertools import islice
from typing import Annotated

from typer import Option

from edged.cli import options
from edged.cli.access import reach
from edged.cli.output import complain, plain, say, show_json
from edged.cli.subjects.record import show_subject


def list_(
    group: Annotated[str | None, Option(metavar="NAME", help="Only this group's members.")] = None,
    search: Annotated[str | None, Option(metavar="TEXT", help="Only those with this in their name or details.")] = None,
    card: Annotated[str | None, Option(metavar="NUMBER", help="Only this card's holder.")] = None,
    without_prints: Annotated[bool, Option("--without-prints", help="Only those who have no print yet.")] = False,
    after: Annotated[str | None, Option(metavar="SUBJECT", help="Start after this subject.")] = None,
    limit: Annotated[int | None, Option(min=1, help="The most subjects to list. By default all.")] = None,
    *,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """List the subjects, one a line."""
    with reach(target.settings()) as gallery:
        everyone = gallery.subjects(after, group=group, search=search, card=card, without_prints=without_prints or None)
        subjects = list(islice(everyone, limit))
        more = next(everyone, None) is not None
    if json:
        show_json({"subjects": subjects, "next": subjects[-1] if more else None})
    elif subjects:
        print("\n".join(map(plain, subjects)))
    elif group and not (search or after or card or without_prints):
        complain("Nobody is in that group. Letter case matters.")


def show(
    subject: options.Subject,
    *,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Show a subject's record and prints."""
    with reach(target.settings()) as gallery:
        reply = gallery.get(subject)
    if json:
        show_json(reply)
    else:
        say(reply["subject"])
        show_subject(reply)


def remove(
    subject: options.Subject,
    finger: Annotated[int | None, options.finger_option("Remove only this finger.")] = None,
    prints_only: Annotated[bool, Option("--prints-only", help="Keep their record and history.")] = False,
    *,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Remove a subject, their prints, or one of their fingers."""
    with reach(target.settings()) as gallery:
        reply = gallery.remove(subject, finger=finger, prints_only=prints_only or None)
    if json:
        show_json(reply)
    else:
        is_erased = finger is None and not prints_only
        fate = "Their record is erased too." if is_erased else "Their record stays, with any card and PIN."
        say(f"Removed {reply['removed']} of {subject}'s prints. {fate}")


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
            if value is not None:
                say(f"{name}: {', '.join(value) if isinstance(value, list) else value}")
