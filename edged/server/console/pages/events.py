"""Events: the journal, newest first and live, and as a CSV file."""

import asyncio
import io
from collections.abc import AsyncIterator, Iterable, Sequence
from datetime import date
from typing import Any

from starlette.responses import Response, StreamingResponse

from edged.api.errors import BadRequestError, NotFoundError
from edged.api.operations import given
from edged.api.wire import Reply
from edged.formats.export.events import COLUMNS, event_row
from edged.formats.export.spreadsheet import write_csv
from edged.formats.sheets.dates import moment
from edged.server.console.visit import Page, Visit

ROWS = 50
SUGGESTIONS = 8
ROWS_A_CALL = 2000
FILTERS = ("subject", "device", "door", "outcome", "since", "until")


def _typed(visit: Visit) -> dict[str, str]:
    return {name: visit.text(name) for name in FILTERS if visit.text(name).strip()}


def _filters(visit: Visit) -> dict[str, Any]:
    since = moment(visit.text("since"), name="From")
    until = moment(visit.text("until"), end=True, name="To")
    return given(**_typed(visit) | {"since": since, "until": until})


async def events(visit: Visit) -> Response:
    before = visit.whole("before")
    context: dict[str, Any] = {"typed": _typed(visit), "before": before, "devices": [], "doors": []}
    if not visit.is_refresh and visit.may("keys"):
        context["devices"] = [device["name"] for device in (await visit.call("keys"))["devices"]]
        context["doors"] = [door["name"] for door in (await visit.call("fleet"))["doors"]]
    try:
        found = (await visit.call("events", latest=True, limit=ROWS + 1, before=before, **_filters(visit)))["events"]
    except NotFoundError:
        similar = await visit.call("list", search=visit.text("subject").strip(), limit=SUGGESTIONS)
        return visit.page("events", events=None, similar=similar["subjects"], **context)
    except BadRequestError as error:
        return visit.page("events", error, events=None, similar=None, **context)
    return visit.page("events", events=found[::-1][:ROWS], older=len(found) > ROWS, **context)


async def download(visit: Visit) -> Response:
    filters = _filters(visit)

    async def lines(page: Reply) -> AsyncIterator[str]:
        yield "\N{BYTE ORDER MARK}" + as_csv(COLUMNS, [])
        end = page["last"] + 1
        while page["events"]:
            table = await asyncio.to_thread(as_csv, COLUMNS, map(event_row, page["events"]))
            yield table.partition("\n")[2]
            page = await visit.call("events", after=page["next"], before=end, limit=ROWS_A_CALL, **filters)

    first = await visit.call("events", limit=ROWS_A_CALL, **filters)
    return StreamingResponse(lines(first), headers=attached("events"), media_type="text/csv")


def as_csv(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    file = io.StringIO(newline="")
    write_csv(file, columns, rows)
    return file.getvalue()


def attached(name: str) -> dict[str, str]:
    return {"content-disposition": f'attachment; filename="{name}-{date.today()}.csv"'}


PAGES = [Page("GET", "/events", events), Page("GET", "/events.csv", download)]
