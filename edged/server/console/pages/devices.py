"""Devices: the keys and tokens that are let in, and the doors of a fleet."""

from urllib.parse import urlsplit

from starlette.responses import Response

from edged.api.desk import CONSOLE_RATE
from edged.api.errors import BadRequestError, EdgedError, NotFoundError
from edged.api.operations import given
from edged.api.wire import Reply
from edged.server.console.records import chosen_groups, known_groups
from edged.server.console.visit import Page, Visit


async def devices(visit: Visit) -> Response:
    listed = (await visit.call("keys"))["devices"]
    borrowed = {each["name"]: each["borrower"] for each in (await visit.call("scanners"))["scanners"]}
    return visit.page("devices", devices=listed, borrowed=borrowed, fleet=await visit.call("fleet"))


async def add_form(visit: Visit, error: EdgedError | None = None) -> Response:
    return visit.page("add_device", error, groups=await known_groups(visit), chosen=chosen_groups(visit))


async def add(visit: Visit) -> Response:
    role = visit.text("role")
    at_console = role in ("enroller", "operator")
    token = visit.text("kind") == "token"
    try:
        fields = given(
            groups=chosen_groups(visit) or None,
            rate=_rate(visit) or (CONSOLE_RATE if at_console else None),
            endpoint=None if token else visit.text("endpoint").strip() or None,
        )
        issued = await visit.call(
            "add_key", name=visit.text("name").strip(), role=role, token=token, **fields, **visit.sensor()
        )
    except EdgedError as error:
        return await add_form(visit, error)
    return visit.page("issued", issued=issued)


def _rate(visit: Visit) -> float | None:
    try:
        return float(visit.text("rate")) if visit.text("rate") else None
    except ValueError:
        raise BadRequestError("rate: it must be a number.", reason="invalid_field") from None


async def _named(visit: Visit) -> Reply:
    for device in (await visit.call("keys"))["devices"]:
        if device["name"] == visit.text("name"):
            return dict(device)
    raise NotFoundError("No device of that name is listed.")


async def revoke_form(visit: Visit) -> Response:
    return visit.page("revoke", device=await _named(visit))


async def revoke(visit: Visit) -> Response:
    await visit.call("revoke_key", name=visit.text("name"))
    return visit.redirect("/devices", f"{visit.text('name')} is revoked.")


async def invite(visit: Visit) -> Response:
    """Shows a sign-in link at the address by which this browser came, which a proxy may hide from the daemon."""
    made = await visit.call("sign_in_link", name=visit.text("name"))
    url = urlsplit(visit.request.headers["origin"])._replace(path="/sign-in", query=urlsplit(made["url"]).query)
    return visit.page("invitation", name=visit.text("name"), made=made, url=url.geturl())


PAGES = [
    Page("GET", "/devices", devices),
    Page("GET", "/devices/add", add_form),
    Page("POST", "/devices/add", add),
    Page("GET", "/devices/revoke", revoke_form),
    Page("POST", "/devices/revoke", revoke),
    Page("POST", "/devices/link", invite),
]
