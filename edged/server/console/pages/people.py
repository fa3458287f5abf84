"""People: the list, one person's record, and the changes to it."""

from dataclasses import replace

from starlette.responses import Response

from edged.api.errors import EdgedError, ExistsError
from edged.api.operations import given
from edged.api.wire import Reply
from edged.formats.standards.positions import FINGERS
from edged.server.console.records import Typed, best_qualities, known_groups
from edged.server.console.visit import Page, Visit

ROWS = 50
HISTORY = 10
REMEMBERED_PAGES = 8
"""How far Previous reaches: the URL carries where each of those pages began."""


async def people(visit: Visit) -> Response:
    filters = given(search=visit.text("search").strip() or None, group=visit.text("group") or None)
    filters |= {"without_prints": True} if visit.text("without_prints") else {}
    after = visit.text("after")
    page = await visit.call("list", records=True, limit=ROWS, after=after or None, **filters)
    trail = visit.texts("trail")
    return visit.page(
        "people",
        page=page,
        total=(await visit.call("info"))["subjects"],
        filters=filters,
        after=after,
        previous={"after": trail[-1], "trail": trail[:-1]} if trail else {},
        following={"after": page["next"], "trail": [*trail, after][-REMEMBERED_PAGES:] if after else []},
    )


async def shown(visit: Visit, name: str = "subject") -> Reply:
    """The record that a form was made from. Its name may have passed to somebody else since."""
    record: Reply = await visit.call("get", subject=visit.text(name))
    if record["subject_id"] != visit.text(f"{name}_id"):
        message = f"{record['subject']} is no longer the person whom that page showed. Nothing was changed."
        raise ExistsError(message, reason="stale")
    return record


async def person(visit: Visit) -> Response:
    record = await visit.call("get", subject=visit.text("subject"))
    history = None
    if visit.may("events"):
        events = (await visit.call("events", subject=record["subject"], latest=True, limit=20 * HISTORY))["events"]
        history = [event for event in reversed(events) if event["op"] != "get"][:HISTORY]  # views would crowd it
    return visit.page("person", record=record, qualities=best_qualities(record["prints"]), history=history)


async def edit_form(visit: Visit) -> Response:
    record = await visit.call("get", subject=visit.text("subject"))
    return visit.page("edit", record=record, typed=Typed.of(record), groups=await known_groups(visit))


async def edit(visit: Visit) -> Response:
    record = await shown(visit)
    typed = Typed.sent(visit)
    if "other_groups" in record and not visit.text("name"):  # that form has the groups alone
        typed = replace(Typed.of(record), groups=typed.groups)
    try:
        if record["changed_at"] != visit.text("changed_at"):
            typed = Typed.of(record)
            message = "Somebody changed this record while you were editing it. Here it is now: make your change again."
            raise ExistsError(message, reason="stale")
        fields = typed.fields(Typed.of(record)) | ({"rename": typed.name} if typed.name != record["subject"] else {})
        record = await visit.call("update", subject=record["subject"], **fields)
    except EdgedError as error:
        return visit.page("edit", error, record=record, typed=typed, groups=await known_groups(visit))
    if visit.principal.groups is not None and not record["groups"]:
        return visit.redirect("/people", f"{record['subject']} is no longer in any of your groups.")
    return visit.redirect("/person", "Saved." if fields else "Nothing was changed.", subject=record["subject"])


async def suspend(visit: Visit) -> Response:
    name = (await shown(visit))["subject"]
    suspended = visit.text("suspended") == "yes"
    await visit.call("update", subject=name, suspended=suspended)
    return visit.redirect("/person", None if suspended else "The suspension is lifted.", subject=name)


async def merge_search(visit: Visit) -> Response:
    record = await visit.call("get", subject=visit.text("subject"))
    search = visit.text("search").strip()
    found = (await visit.call("list", records=True, limit=ROWS // 5, search=search))["records"] if search else []
    others = [other for other in found if other["subject_id"] != record["subject_id"]]
    return visit.page("merge", record=record, search=search, others=others)


async def erase_form(visit: Visit) -> Response:
    record = await visit.call("get", subject=visit.text("subject"))
    finger = visit.whole("finger")
    going = [each for each in record["prints"] if finger in (None, each["finger"])]
    if not going and finger is not None:
        return visit.redirect("/person", subject=record["subject"])
    return visit.page("erase", record=record, finger=finger, going=going)


async def erase(visit: Visit) -> Response:
    record = await shown(visit)
    name, finger = record["subject"], visit.whole("finger")
    await visit.call("remove", subject=name, finger=finger)
    if finger is None:
        return visit.redirect("/people", f"{name} is erased.")
    return visit.redirect("/person", f"The {FINGERS[finger]} is erased.", subject=name)


PAGES = [
    Page("GET", "/people", people),
    Page("GET", "/person", person),
    Page("GET", "/person/edit", edit_form),
    Page("POST", "/person/edit", edit),
    Page("POST", "/person/suspend", suspend),
    Page("GET", "/person/merge", merge_search),
    Page("GET", "/person/erase", erase_form),
    Page("POST", "/person/erase", erase),
]
