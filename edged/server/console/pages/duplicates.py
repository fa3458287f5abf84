"""Duplicates: the search for people who share a finger, and the verdict on each pair."""

from starlette.responses import Response

from edged.api.errors import BadRequestError, EdgedError, MismatchError, NotFoundError
from edged.formats.export.changes import dropped_in_words
from edged.formats.standards.positions import FINGERS
from edged.server.console.pages.people import shown
from edged.server.console.visit import Page, Visit

ROWS = 100


async def duplicates(visit: Visit) -> Response:
    return visit.page("duplicates", search=await visit.call("dedupe", limit=ROWS))


async def start(visit: Visit) -> Response:
    await visit.call("start_dedupe")
    return visit.redirect("/duplicates")


async def stop(visit: Visit) -> Response:
    await visit.call("stop_dedupe")
    return visit.redirect("/duplicates")


async def pair(visit: Visit, error: EdgedError | None = None) -> Response:
    records = [await visit.call("get", subject=visit.text(name)) for name in ("subject", "other")]
    try:
        compared = await visit.call("compare", subject=records[1]["subject"], other=records[0]["subject"])
    except NotFoundError:  # one of them has no prints left
        compared = None
    return visit.page("pair", error, records=records, pair=compared, merging=bool(visit.text("merging")))


async def settle(visit: Visit) -> Response:
    one, other = [(await shown(visit, name))["subject"] for name in ("subject", "other")]
    verdict = visit.text("verdict")
    if verdict == "distinct":
        await visit.call("settle", subject=one, other=other)
        return visit.redirect("/duplicates", f"{one} and {other} are marked as two people.")
    if verdict not in ("subject", "other"):
        raise BadRequestError("Choose what these two records are.")
    staying, leaving = (one, other) if verdict == "subject" else (other, one)
    try:
        merged = await visit.call("merge", subject=leaving, into=staying)
    except MismatchError as error:
        error.message = (
            f"Nothing was merged: each record has a {FINGERS[error.details['finger']]}, and the two do not match."
            " If this is one person, erase the wrong finger from its record first."
        )
        return await pair(visit, error)
    done = f"{leaving} is merged into {staying}."
    if "dropped" in merged:
        done += f" Not taken over: {dropped_in_words(merged['dropped'])}."
    return (
        visit.redirect("/person", done, subject=staying)
        if visit.text("merging")
        else visit.redirect("/duplicates", done)
    )


PAGES = [
    Page("GET", "/duplicates", duplicates),
    Page("POST", "/duplicates/start", start),
    Page("POST", "/duplicates/stop", stop),
    Page("GET", "/duplicates/pair", pair),
    Page("POST", "/duplicates/pair", settle),
]
