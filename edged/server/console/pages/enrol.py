"""Enrol: gathers prints from files or a scanner, shows what they are worth, and saves them under a name."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from starlette.responses import Response

from edged.api.errors import BadRequestError, DuplicateError, EdgedError, ExistsError, MismatchError
from edged.api.wire import MOST_REQUEST_BYTES
from edged.server.console.drafts import Draft
from edged.server.console.pages.people import shown
from edged.server.console.records import Typed, best_qualities, known_groups
from edged.server.console.visit import Page, Visit
from edged.server.console.wording import counted

USUAL_FINGERS = (2, 7, 1, 6, 3, 8)
"""The index fingers, then the thumbs, then the middle fingers."""


@asynccontextmanager
async def _editing(visit: Visit) -> AsyncIterator[Draft]:
    """The page's draft. One that has lapsed begins again, empty, so that what was typed beside it is not lost."""
    key = visit.text("draft")
    draft = visit.session.kept(key, Draft) if key in visit.session.work else Draft(visit.text("subject") or None)
    visit.session.keep(draft, key)
    async with draft.turn:
        yield draft


async def _page(visit: Visit, draft: Draft, error: EdgedError | None = None, **context: Any) -> Response:
    if draft.subject and not (draft.record and visit.is_refresh):
        draft.record = await visit.call("get", subject=draft.subject)
    record = draft.record
    fingers = [finger for each in draft.usable for finger in each.assessment["fingers"]]
    context = {"typed": Typed(), "clash": None} | context
    return visit.page(
        "enrol",
        error,
        draft=draft,
        key=visit.text("draft"),
        record=record,
        qualities=best_qualities([*(record["prints"] if record else ()), *fingers]),
        scanners=(await visit.call("scanners"))["scanners"],
        groups={} if record or visit.is_refresh else await known_groups(visit),
        **context,
    )


async def _aim(visit: Visit, draft: Draft) -> None:
    draft.record = await visit.call("get", subject=visit.text("subject"))
    draft.subject = draft.record["subject"]


async def enrol(visit: Visit) -> Response:
    key = visit.text("draft")
    if key not in visit.session.work and not visit.is_refresh:
        draft = Draft()
        if visit.text("subject"):
            await _aim(visit, draft)
        return visit.redirect("/enrol", draft=visit.session.keep(draft))
    draft = visit.session.kept(key, Draft)
    async with draft.turn:
        try:
            await draft.collect(visit)
        except EdgedError as error:
            draft.enough, draft.advice = False, error.message
        return await _page(visit, draft)


async def add_files(visit: Visit) -> Response:
    async with _editing(visit) as draft:
        await draft.add(visit, [(name, {"data": data, **visit.sensor()}) for name, data in visit.files("files")])
        return await _page(visit, draft)


async def choose_finger(visit: Visit) -> Response:
    """Sets the finger of one print, or with none named, of those that come next."""
    async with _editing(visit) as draft:
        finger, key = visit.whole("finger") or 0, visit.text("print")
        if key:
            moved = (
                replace(each, print=each.print | {"finger": finger}) if each.key == key else each
                for each in draft.offered
            )
            await draft.become(visit, list(moved))
        else:
            await draft.collect(visit)  # presses so far were of the finger chosen before
            draft.finger = finger
        return await _page(visit, draft)


async def discard(visit: Visit) -> Response:
    async with _editing(visit) as draft:
        await draft.become(visit, [each for each in draft.offered if each.key != visit.text("print")])
        return await _page(visit, draft)


async def borrow(visit: Visit) -> Response:
    async with _editing(visit) as draft:
        await draft.collect(visit, release=True)
        reply = await visit.call("take_presses", name=visit.text("scanner"))
        # With a position stated, a passer-by's press among the person's own is noticed as a mismatch.
        if not draft.finger:
            held = (await visit.call("get", subject=draft.subject))["prints"] if draft.subject else []
            taken = {each["finger"] for each in (*held, *(offered.print for offered in draft.offered))}
            draft.finger = next((finger for finger in USUAL_FINGERS if finger not in taken), USUAL_FINGERS[0])
        draft.scanner, draft.ticket, draft.seconds_left = visit.text("scanner"), reply["ticket"], reply["seconds"]
        return await _page(visit, draft)


async def release(visit: Visit) -> Response:
    async with _editing(visit) as draft:
        await draft.collect(visit, release=True)
        return await _page(visit, draft)


async def redirect_to_holder(visit: Visit) -> Response:
    async with _editing(visit) as draft:
        await _aim(visit, draft)
    return visit.redirect("/enrol", draft=visit.text("draft"))


async def save(visit: Visit) -> Response:
    """Stores only the prints that the page showed: a press that came later may be the next person's."""
    typed = Typed.sent(visit)
    async with _editing(visit) as draft:
        prints = [each.print for each in draft.usable if each.key in visit.texts("shown")]
        try:
            if draft.in_doubt:
                raise MismatchError("Some of the prints disagree. Discard the wrong one first.")
            if not prints:
                raise BadRequestError("Add a usable print first. Unsaved prints are forgotten after 15 minutes.")
            if draft.subject:
                fields = {"subject": (await shown(visit))["subject"], "mode": visit.text("mode")}
            else:
                fields = {"subject": typed.name, **typed.fields(Typed())}
            reply = await visit.call("enroll", prints=prints, allow_duplicate=bool(visit.text("anyway")), **fields)
        except DuplicateError as error:
            if "subject" not in error.details:
                return await _page(visit, draft, error, typed=typed)
            holder = error.details["subject"]
            clash = {"record": await visit.call("get", subject=holder), "pair": None}
            if visit.may("compare"):
                clash["pair"] = await visit.call("compare", subject=holder, print=prints[error.details["print"]])
            return await _page(visit, draft, typed=typed, clash=clash)
        except EdgedError as error:
            if isinstance(error, ExistsError) and error.reason == "name_in_use":
                error.message = (
                    f"Somebody is already enrolled as {typed.name}. For a namesake, add something to the name."
                    " For the same person, use Add prints on their record."
                )
            return await _page(visit, draft, error, typed=typed)
        visit.session.drop(visit.text("draft"))
        if draft.ticket:
            await visit.call("presses", ticket=draft.ticket, release=True)
    done = f"Saved {counted(len(prints), 'print')}." if draft.subject else f"{reply['subject']} is enrolled."
    return visit.redirect("/person", done, subject=reply["subject"])


PAGES = [
    Page("GET", "/enrol", enrol),
    Page("POST", "/enrol", save),
    Page("POST", "/enrol/files", add_files, MOST_REQUEST_BYTES),
    Page("POST", "/enrol/finger", choose_finger),
    Page("POST", "/enrol/discard", discard),
    Page("POST", "/enrol/borrow", borrow),
    Page("POST", "/enrol/release", release),
    Page("POST", "/enrol/holder", redirect_to_holder),
]
