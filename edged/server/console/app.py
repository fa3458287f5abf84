"""The console's routes, and the door to them: signing in, and the refusal of requests that another site forged."""

import functools
from collections.abc import Awaitable, Callable

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from edged.api.errors import EdgedError, ForbiddenError, NotFoundError
from edged.clock.reading import uptime
from edged.server.console.pages import devices, duplicates, enrol, events, identify, overview, people, upload
from edged.server.console.rendering import link, rendered
from edged.server.console.sessions import Sessions
from edged.server.console.visit import Page, Visit
from edged.server.http.calls import Bearer, bug, recorded
from edged.server.http.intake import Intake, read_form
from edged.server.http.replies import status_of
from edged.service.keys import token_identity
from edged.service.service import Service

MOST_SIGN_IN_BYTES = 8192
SECTIONS = (overview, people, enrol, upload, identify, events, duplicates, devices)
_REFUSALS = {
    "unknown_token": "That token is not listed. Check that you pasted all of it, or ask an operator for a new one.",
    "role": "That token is for a scanner or a program. The console is for operators and enrollers.",
}


class Console:
    def __init__(self, service: Service, intake: Intake, port: int, secure: bool) -> None:
        self._service = service
        self._intake = intake
        self._sessions = Sessions()
        self._secure = secure
        # Browsers keep cookies by host alone, so the port tells two daemons apart.
        self._cookie = f"{'__Host-' if secure else ''}edged-{port}"
        pages = [page for section in SECTIONS for page in section.PAGES]
        self.routes: list[BaseRoute] = [
            Mount("/static", StaticFiles(packages=[(__package__, "static")])),
            Route("/sign-in", self._welcome),
            Route("/sign-in", self._sign_in, methods=["POST"]),
            Route("/sign-out", self._sign_out, methods=["POST"]),
            *(Route(page.path, self._endpoint(page), methods=[page.method]) for page in pages),
            Route("/{path:path}", self._endpoint(Page("GET", "", _missing))),
        ]

    def _endpoint(self, page: Page) -> Callable[[Request], Awaitable[Response]]:
        return functools.partial(self._serve, page)

    async def _serve(self, page: Page, request: Request) -> Response:
        key = request.cookies.get(self._cookie, "")
        session = self._sessions.find(key)
        principal = session and self._service.principal(session.identity, "token")
        if not session or not principal:
            self._sessions.end(key)
            back = f"{request.url.path}?{request.url.query}".rstrip("?") if request.method == "GET" else None
            return RedirectResponse(link("/sign-in", ended=key and 1, next=back if back != "/" else None), 303)
        bearer = Bearer.of(self._service, session.identity, request)
        bearer.connection.trust()
        visit = functools.partial(Visit, request, self._sessions, session, bearer, principal)
        try:
            _require_own_origin(request)
            if "x-refresh" not in request.headers:
                session.used = uptime()
            async with self._intake.body(request, session.identity, page.most_bytes) as body:
                return await page.handler(visit(await read_form(request, body)))
        except EdgedError as error:
            if error.reason == "origin":
                await recorded(self._service, principal, error)
            return visit(FormData()).page("error", error, code=error.code)
        except Exception as error:
            return visit(FormData()).page("error", bug(self._service, page.path, error), code="internal")

    async def _welcome(self, request: Request) -> Response:
        """The sign-in page. Fetching it spends no link, since mail and chat programs fetch all that they see."""
        asked = request.query_params
        ended = [("plain", "You have been signed out. Sign in to carry on.")] if "ended" in asked else []
        return rendered("sign_in", notices=ended, code=asked.get("code"), next=asked.get("next", ""))

    async def _sign_in(self, request: Request) -> Response:
        fields: dict[str, str] = {}
        try:
            _require_own_origin(request)
            async with self._intake.body(request, request.scope["connection"].host, MOST_SIGN_IN_BYTES) as body:
                form = await read_form(request, body)
            fields = {name: value.strip() for name, value in form.items() if isinstance(value, str)}
            bearer = Bearer.of(self._service, self._identity(fields), request)
            await bearer.call("sign_in")
        except EdgedError as error:
            notices = [("bad", _REFUSALS.get(error.reason or "", error.message))]
            return rendered("sign_in", status_of(error), notices=notices, code=None, next=fields.get("next", ""))
        self._sessions.end(request.cookies.get(self._cookie, ""))
        response = RedirectResponse(_local_path(fields.get("next", "")), 303)
        key = self._sessions.begin(bearer.identity)
        secure = self._secure or request.headers["origin"].startswith("https:")
        response.set_cookie(self._cookie, key, secure=secure, httponly=True, samesite="strict")
        return response

    def _identity(self, fields: dict[str, str]) -> str:
        if "code" in fields:
            return self._service.links.redeem(fields["code"])
        return token_identity(fields.get("token", ""))

    async def _sign_out(self, request: Request) -> Response:
        response = RedirectResponse("/sign-in", 303)
        if _is_own_origin(request):
            self._sessions.end(request.cookies.get(self._cookie, ""))
            response.delete_cookie(self._cookie, secure=self._secure, httponly=True, samesite="strict")
        return response


def _is_own_origin(request: Request) -> bool:
    """Whether a POST is from this site, by a header that no page can alter. The scheme may differ behind a proxy."""
    return request.headers.get("origin", "").partition("://")[2] == request.headers["host"]


def _require_own_origin(request: Request) -> None:
    if request.method == "POST" and not _is_own_origin(request):
        raise ForbiddenError(
            "That request did not come from the console's own pages, so nothing was done.", reason="origin"
        )


def _local_path(asked: str) -> str:
    """Where to go after signing in: never to another site."""
    plain = asked.isprintable() and asked.startswith("/") and not asked.startswith("//") and "\\" not in asked
    return asked if plain else "/"


async def _missing(visit: Visit) -> Response:
    raise NotFoundError("There is no such page.")
