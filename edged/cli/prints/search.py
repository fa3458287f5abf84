"""The commands that compare prints with the gallery."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from edged.api.wire import Reply, Search
from edged.cli import options
from edged.cli.access import naming, reach
from edged.cli.output import DENIALS, NO_MATCH_EXIT, say, show_json, show_table
from edged.cli.subjects.credentials import asked_pin
from edged.formats.standards.positions import FINGERS


def identify(
    files: options.Files,
    fpir: Annotated[float | None, Option(help="The chance that a stranger matches anyone.")] = None,
    limit: options.Limit = None,
    search: Annotated[Search | None, Option(help="exhaustive scores every print.")] = None,
    group: options.Among = None,
    *,
    capture: options.Capture,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Find whose prints these are."""
    prints = capture.read(files)
    with reach(target.settings()) as gallery, naming(files):
        reply = gallery.identify(prints, fpir=fpir, limit=limit, search=search, groups=options.group_names(group))
    if json:
        show_json(reply)
    else:
        if "denied" in reply:
            say(_denial(reply))
        else:
            say(f"Match: {reply['match']['subject']}" if reply["match"] else "No match.")
        if group and "kept" in reply and not reply["kept"]["gallery"]:
            say("Nobody in that group has a print.")
        if reply.get("candidates"):
            say(f"The threshold is {reply['threshold']:.1f}.")
            _show_candidates(reply["candidates"])
    if not reply["match"]:
        raise Exit(NO_MATCH_EXIT)


def verify(
    subject: options.Subject,
    files: options.Files,
    fmr: Annotated[float | None, Option(help="The chance that a stranger passes.")] = None,
    group: options.Among = None,
    *,
    capture: options.Capture,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Check that prints are a subject's."""
    prints = capture.read(files)
    with reach(target.settings()) as gallery, naming(files):
        reply = gallery.verify(subject, prints, fmr=fmr, groups=options.group_names(group))
    if json:
        show_json(reply)
    elif "denied" in reply:
        say(_denial(reply))
    else:
        scores = f" (score {reply['score']:.1f}, threshold {reply['threshold']:.1f})" if "score" in reply else ""
        say(f"{'Verified' if reply['verified'] else 'Not verified'}: {subject}{scores}")
    if not reply["verified"]:
        raise Exit(NO_MATCH_EXIT)


def admit(
    files: Annotated[list[Path] | None, Argument(metavar="[FILE...]", help="One person's prints.")] = None,
    card: Annotated[str | None, Option(metavar="NUMBER", help="The card that is shown.")] = None,
    pin: Annotated[bool, Option("--pin", help="Ask for the PIN, or read it from standard input.")] = False,
    group: options.Among = None,
    factors: options.Factors = None,
    *,
    capture: options.Capture,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Decide on a finger, a card and a PIN, as a door would. Without a key, --factors says what is accepted."""
    prints = capture.read(files) if files else None
    typed = asked_pin() if pin else None
    with reach(target.settings()) as gallery, naming(files or []):
        terms = {"groups": options.group_names(group), "factors": options.listed(factors)}
        reply = gallery.admit(prints, card=card, pin=typed, **terms)
    if json:
        show_json(reply)
    elif "denied" in reply:
        say(f"Denied: {_why(reply, 'the person')}")
    else:
        say(f"Match: {reply['match']['subject']}" if reply["match"] else "No match.")
    if not reply["match"]:
        raise Exit(NO_MATCH_EXIT)


def candidates(
    file: options.File,
    hit_rate: Annotated[float | None, Option(help="The share of true mates that the filters keep.")] = None,
    limit: options.Limit = None,
    group: options.Among = None,
    *,
    capture: options.Capture,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """List the likeliest subjects, with no decision."""
    (probe,) = capture.read([file])
    with reach(target.settings()) as gallery, naming([file]):
        reply = gallery.candidates(probe, hit_rate=hit_rate, limit=limit, groups=options.group_names(group))
    if json:
        show_json(reply)
    else:
        _show_candidates(reply["candidates"])
        say("Of {gallery:,} prints, the bins kept {bins:,} and the windows {windows:,}.".format(**reply["kept"]))


def _denial(reply: Reply) -> str:
    return f"Denied: the finger is recognised, but {_why(reply, 'its owner')}"


def _why(reply: Reply, somebody: str) -> str:
    needs = f": {' or '.join(reply['needs'])}" if "needs" in reply else ""
    return f"{reply.get('denied_as') or somebody} {DENIALS[reply['denied']]}{needs}."


def _show_candidates(found: list[dict[str, Any]]) -> None:
    rows = ((candidate["subject"], FINGERS[candidate["finger"]], candidate["score"]) for candidate in found)
    show_table(("subject", "finger", "score"), rows)
