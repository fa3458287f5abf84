"""The operations that sign a browser in to the console."""

from edged.api import desk, replies
from edged.api.errors import BadRequestError, NotFoundError
from edged.api.requests import Named, Request
from edged.service.call import Call
from edged.service.desk.links import LINK_MINUTES


def sign_in_link(request: Named, call: Call) -> desk.Link:
    links = call.site.links
    if links.url is None:
        message = "The daemon serves no console. Start it with --http 127.0.0.1:9748, or set `http` in its settings."
        raise BadRequestError(message, reason="no_console")
    for identity, device in call.site.keys.devices().items():
        if device.name == request.name:
            if device.kind != "token" or device.role not in call.site.operations["sign_in"].roles:
                message = f"{device.name} is a {device.kind} with the {device.role} role."
                raise BadRequestError(f"{message} The console needs an operator's or an enroller's token.")
            call.facts.note = device.name
            return {"url": links.issue(identity), "minutes": LINK_MINUTES, "role": device.role, "groups": device.groups}
    raise NotFoundError(f"No token named {request.name} is listed.", reason="no_device")


def sign_in(request: Request, call: Call) -> replies.Nothing:
    """Does nothing: the table says who may sign in, and the journal that they did."""
    return {}
