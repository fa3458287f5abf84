"""`edged disclose`: all that is held about one person, for a subject access request."""

import base64
import json as json_text
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from edged.api.fields import rfc3339
from edged.api.operations import Operations
from edged.api.wire import Reply
from edged.cli import options
from edged.cli.access import reach
from edged.cli.output import new_file, say, show_json

PAGE = 5000
ALSO_HELD = [
    "If they have a PIN: a salted hash of it, and a count of recent wrong guesses.",
    "Short hashes of the names, groups, cards and prints that were taken from them, so that no old file restores one.",
    "Their presses of the last day, in memory only.",
    "Copies of all this in backups, and on the doors of a fleet.",
]


def disclose(
    subject: options.Subject,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.json", help="The file to write.")],
    *,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Write out all that is held about a person: their record, templates and events.

    The file names nobody else. It holds their templates, so hand it over safely.
    """
    with reach(target.settings()) as gallery:
        record = gallery.get(subject)
        stored = gallery.call("templates", subject=subject)["prints"]
        templates = [each | {"template": base64.b64encode(each["template"]).decode()} for each in stored]
        events = [_own(event, record["subject"]) for event in _events(gallery, subject)]
        is_whole = gallery.info()["groups"] is None
    held = {"record": record, "templates": templates, "events": events, "also_held": ALSO_HELD, "whole": is_whole}
    with new_file(output) as file:
        json_text.dump({"written_at": rfc3339(round(time.time())), **held}, file, ensure_ascii=False, indent=2)
    if json:
        show_json({"output": str(output), "prints": len(templates), "events": len(events), "whole": is_whole})
        return
    say(f"Wrote {output}: the record of {record['subject']}, {len(templates)} prints and {len(events):,} events.")
    if not is_whole:
        say("This key is confined to groups, so what lies beyond them is missing. Use one that is not.")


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
        hidden = ["other"] if event["op"] == "merge" else ["other", "other_id"]
    else:
        hidden = ["subject", "subject_id", "changes", "note", "finger", "factors", "duress"]
    return {field: value for field, value in event.items() if field not in hidden}
