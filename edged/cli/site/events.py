"""`edged events`: search, follow and export the journal."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from edged.api.errors import BadRequestError, BusyError, UnavailableError
from edged.api.operations import Operations, given
from edged.api.wire import ERRORS, Reply
from edged.cli import options
from edged.cli.access import has_daemon, reach
from edged.cli.output import complain, plain, say, show_json, show_table
from edged.formats.export.changes import changes_in_words
from edged.formats.export.events import COLUMNS, event_row, local_time
from edged.formats.sheets.dates import moment

SHOWN = 100
SHOWN_BEFORE_FOLLOWING = 10
PAGE = 5000
WAIT_MS = 30_000
RECONNECT_SECONDS = 1
OUTCOMES = ("match", "no_match", "denied", "ok", "damaged", *ERRORS)


@dataclass(frozen=True)
class Filters:
    subject: Annotated[str | None, Option(metavar="NAME", help="Only this subject's events.")] = None
    device: Annotated[str | None, Option(metavar="NAME", help="Only this key's.")] = None
    door: Annotated[str | None, Option(metavar="NAME", help="Only those that this door of a fleet reported.")] = None
    op: Annotated[str | None, Option(metavar="NAME", help="Only this operation, such as identify.")] = None
    outcome: Annotated[str | None, Option(metavar="NAME", help="Only this outcome, such as match or denied.")] = None
    since: Annotated[str | None, Option(metavar="DATE", help="From this day or time, such as yesterday.")] = None
    until: Annotated[str | None, Option(metavar="DATE", help="Up to this time, or to the end of this day.")] = None
    date_order: options.DateOrder = None

    def fields(self) -> dict[str, Any]:
        if self.outcome not in (None, *OUTCOMES):  # or a slip would read as "it never happened"
            raise BadRequestError(f"--outcome is one of {', '.join(OUTCOMES)}.", reason="usage")
        since = moment(self.since or "", order=self.date_order, name="--since")
        until = moment(self.until or "", end=True, order=self.date_order, name="--until")
        names = {"subject": self.subject, "device": self.device, "door": self.door, "outcome": self.outcome}
        return given(**names, operation=self.op, since=since, until=until)


def events(
    follow: Annotated[bool, Option("--follow", "-f", help="Go on with new events until Ctrl-C.")] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE.csv", help="Write all that match for a spreadsheet.")
    ] = None,
    after: Annotated[int | None, Option(min=0, metavar="SEQUENCE", help="Start after this event.")] = None,
    limit: Annotated[int | None, Option(min=1, help=f"The most events. By default {SHOWN}, or for a file all.")] = None,
    *,
    filters: Filters,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Show who came, who was refused and what was changed.

    It shows the latest events, or with --since, --after or --output the earliest.
    """
    fields, settings = filters.fields(), target.settings()
    if follow and not has_daemon(settings):
        raise UnavailableError(
            f"No daemon serves {settings.data}, so there is nothing to follow.", reason="unreachable"
        )
    with reach(settings) as gallery:
        if after is None and "since" not in fields and not output:
            limit = limit or (SHOWN_BEFORE_FOLLOWING if follow else SHOWN)
            after = _before_latest(gallery, fields, limit)
        most = None if follow else limit or (None if output else SHOWN)
        pages = _pages(gallery, fields, after or 0, min(most or PAGE, PAGE), follow)
        first = next(pages)  # a refusal comes before the file is touched
        found = islice(chain.from_iterable(page["events"] for page in chain([first], pages)), most)
        if output:
            _write(found, output, follow, json)
        elif follow:
            with suppress(KeyboardInterrupt):
                for event in found:
                    show_json(event) if json else say("  ".join(filter(None, _cells(event))))
        else:
            _show(list(found), first["next"], most, json)


def _before_latest(gallery: Operations, fields: dict[str, Any], count: int) -> int:
    """The sequence after which the latest `count` events come."""
    before = None
    while count > 0:
        page = gallery.events(latest=True, before=before, limit=min(count, PAGE), **fields)["events"]
        if len(page) < min(count, PAGE):
            return 0
        before = min(event["sequence"] for event in page)
        count -= len(page)
    return (before or 1) - 1


def _pages(gallery: Operations, fields: dict[str, Any], after: int, size: int, follow: bool) -> Iterator[Reply]:
    """A follower outlasts a restart of the daemon, and misses nothing."""
    page = gallery.events(after=after, limit=size, **fields)
    yield page
    lost = False
    while follow or len(page["events"]) == size:
        try:
            page = gallery.events(after=page["next"], limit=size, wait_ms=WAIT_MS if follow else None, **fields)
        except (UnavailableError, BusyError) as error:
            if not follow:
                raise
            if not lost:
                complain(f"{error.message} Trying again.")
            lost = True
            time.sleep(RECONNECT_SECONDS)
        else:
            lost = False
            yield page


def _write(found: Iterable[Reply], output: Path, follow: bool, json: bool) -> None:
    from edged.formats.export.spreadsheet import write_csv

    count = 0

    def rows() -> Iterator[list[object]]:
        nonlocal count
        for event in found:
            count += 1
            yield event_row(event)

    ending = [KeyboardInterrupt] if follow else []
    with output.open("w", 1 if follow else -1, "utf-8-sig", newline="") as file, suppress(*ending):
        write_csv(file, COLUMNS, rows())
    if json:
        show_json({"output": str(output), "events": count})
    else:
        say(f"Wrote {count:,} events to {output}.")


def _show(found: list[Reply], end: int, most: int | None, json: bool) -> None:
    if json:
        show_json({"events": found, "next": found[-1]["sequence"] if found else end})
        return
    if not found:
        complain("No event matches.")
        return
    show_table(("time", "device", "op", "outcome", "subject", "score", "remark"), map(_cells, found))
    if len(found) == most:
        complain(f"These are events {found[0]['sequence']} to {found[-1]['sequence']}. --limit or --output gives more.")


def _cells(event: Reply) -> list[str]:
    """An erased subject's events keep only the id."""
    subject, other = (event.get(name) or event.get(f"{name}_id") for name in ("subject", "other"))
    device = "/".join(filter(None, (event.get("door"), event["device"])))
    changes = event.get("changes", {})
    note = ", ".join(part for part in event.get("note", "").split(", ") if part not in changes)
    shown = "" if (factors := event.get("factors", ["finger"])) == ["finger"] else "+".join(factors)
    parts = "DURESS" * event.get("duress", False), shown, event.get("reason"), note, changes_in_words(changes), other
    remark = ", ".join(filter(None, parts))
    score = plain(event.get("score", ""))
    return [local_time(event), device, event["op"], event["outcome"], subject or "", score, remark]
