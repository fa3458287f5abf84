"""One-time links that sign a browser in as a listed token, whose secret nobody then needs to know."""

import secrets
import threading

from edged.api import desk, replies
from edged.api.errors import BadRequestError, ForbiddenError, NotFoundError
from edged.api.requests import Named, Request
from edged.clock.reading import uptime
from edged.service.call import Call

LINK_MINUTES = 10
MOST_LINKS = 100


class Links:
    def __init__(self) -> None:
        self.url: str | None = None
        """Of the console, while it is served."""
        self._unused: dict[str, tuple[str, float]] = {}
        self._lock = threading.Lock()

    def issue(self, identity: str) -> str:
        code = secrets.token_urlsafe(24)
        with self._lock:
            if len(self._unused) >= MOST_LINKS:
                del self._unused[next(iter(self._unused))]
            self._unused[code] = identity, uptime() + 60 * LINK_MINUTES
        return f"{self.url}/sign-in?code={code}"

    def redeem(self, code: str) -> str:
        """The token's identity."""
        with self._lock:
            identity, end = self._unused.pop(code, ("", 0))
        if uptime() > end:
            message = f"That link has been used, or is over {LINK_MINUTES} minutes old. Ask for a new one."
            raise ForbiddenError(message, reason="spent_link")
        return identity


def sign_in_link(request: Named, call: Call) -> desk.Link:
    links = call.service.desk.links
    if links.url is None:
        message = "The daemon serves no console. Start it with --http 127.0.0.1:9748, or set `http` in its settings."
        raise BadRequestError(message, reason="no_console")
    for identity, device in call.service.keys.devices().items():
        if device.name == request.name:
            if device.kind != "token" or device.role not in call.service.operations["sign_in"].roles:
                message = f"{device.name} is a {device.kind} with the {device.role} role."
                raise BadRequestError(f"{message} The console needs an operator's or an enroller's token.")
            call.facts.note = device.name
            return {"url": links.issue(identity), "minutes": LINK_MINUTES, "role": device.role, "groups": device.groups}
    raise NotFoundError(f"No token named {request.name} is listed.", reason="no_device")


def sign_in(request: Request, call: Call) -> replies.Nothing:
    """The table says who may, and the journal that they did."""
    return {}
