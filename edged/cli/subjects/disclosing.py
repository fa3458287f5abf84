"""`edged disclose`: all that is held about one person, for a subject access request."""

import base64
import json as json_text
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from edged.api.operations import Operations
from edged.api.wire import Reply
from edged.cli import options
from edged.cli.access import reach
from edged.cli.output import new_file, say, show_json

PAGE = 5000
ALSO_HELD = [
    "If they have a PIN: a salted hash of it, and a count of recent wrong guesses.",
    "Short hashes of the names, groups, cards and prints that were taken from them, so that no old file restores one.",
    "The random ids of any records that an operator has judged not to be theirs.",
    "Their presses of the last day, in memory only.",
    "Their id, with the time, device and outcome of requests about them, in the daemon's log.",
    "Copies of all this in backups and on the doors of a fleet, and of their events with the fleet's subscribers.",
]


def disclose(
    subject: options.Subject,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.json", help="The file to write.")],
    *,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Write out all that is held about a person: their record, templates and events.

    The file names no other subject. It holds their templates, so hand it over safely.
    """
    from edged.api.fields import rfc3339

    with reach(target.settings()) as gallery:
        record = gallery.get(subject)
        stored = gallery.call("templates", subject=subject)["prints"]
        templates = [each | {"template": base64.b64encode(each["template"]).decode()} for each in stored]
        events = [_own(event, record["subject"]) for event in _events(gallery, subject)]
        gap = _gap(gallery)
    is_whole = gap is None
    held = {"record": record, "templates": templates, "events": events, "also_held": ALSO_HELD, "whole": is_whole}
    with new_file(output) as file:
        json_text.dump({"written_at": rfc3339(round(time.time())), **held}, file, ensure_ascii=False, indent=2)
    if json:
        show_json({"output": str(output), "prints": len(templates), "events": len(events), "whole": is_whole})
        return
    say(f"Wrote {output}: the record of {record['subject']}, {len(templates)} prints and {len(events):,} events.")
    if gap:
        say(gap)


def _gap(gallery: Operations) -> str | None:
    """Why not all that the site holds can be read from here."""
    if gallery.info()["groups"] is not None:
        return "This key is confined to groups, so what lies beyond them is missing. Use one that is not."
    if gallery.fleet()["role"] == "door":
        return "This is a door of a fleet, which lacks other groups and other doors' events. Ask its head."
    return None


def _events(gallery: Operations, subject: str) -> Iterator[Reply]:
    after = 0
    while True:
        page = gallery.events(subject=subject, after=after, limit=PAGE)
        yield from page["events"]
        if len(page["events"]) < PAGE:
            return
        after = page["next"]


def _own(event: Reply, name: str) -> dict[str, Any]:
    """The event without what it says of anybody else."""
    if event.get("subject") == name:
        is_former_self = (event["op"], event["outcome"]) == ("merge", "ok") and "other" not in event
        hidden = [] if is_former_self else ["other", "other_id"]
    else:
        hidden = ["subject", "subject_id", "changes", "note", "finger", "factors", "duress"]
    return {field: value for field, value in event.items() if field not in hidden}
