"""Identify: the candidates for a print, and the print beside any one of them."""

from typing import Any

from starlette.responses import Response

from edged.api.errors import BadRequestError, EdgedError
from edged.api.operations import given
from edged.api.wire import MOST_REQUEST_BYTES
from edged.server.console.records import known_groups
from edged.server.console.visit import Page, Visit
from edged.server.console.wording import DENIALS

CANDIDATES = 5


def _probe(visit: Visit) -> tuple[str, dict[str, Any]]:
    """The uploaded print. The browser sends it again for each candidate, so the server never keeps it."""
    files = visit.files("file")
    if len(files) != 1:
        raise BadRequestError("Choose one file.")
    return files[0][0], {"data": files[0][1], **visit.sensor()}


async def form(visit: Visit) -> Response:
    return visit.page("identify", found=None, groups=await known_groups(visit))


async def identify(visit: Visit) -> Response:
    try:
        name, print_ = _probe(visit)
        groups = given(groups=[visit.text("group")] if visit.text("group") else None)
        found = await visit.call("identify", prints=[print_], limit=CANDIDATES, **groups)
        best = found["candidates"][0]["subject"] if found["candidates"] else None
        pair = best and await visit.call("compare", subject=best, print=print_)
    except EdgedError as error:
        return visit.page("identify", error, found=None, groups={})
    denial = DENIALS.get(found.get("denied", ""))
    return visit.page("identify", found=found, file=name, denial=denial, pair=pair, chosen=best, groups={})


async def compare(visit: Visit) -> Response:
    name, print_ = _probe(visit)
    chosen = visit.text("candidate")
    pair = await visit.call("compare", subject=chosen, print=print_)
    return visit.page("comparison", pair=pair, chosen=chosen, file=name)


PAGES = [
    Page("GET", "/identify", form),
    Page("POST", "/identify", identify, MOST_REQUEST_BYTES),
    Page("POST", "/identify/compare", compare, MOST_REQUEST_BYTES),
]
