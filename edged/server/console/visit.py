"""What a page is given: the signed-in token to call the service with, the request's fields, and ways to answer."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from starlette.datastructures import FormData, UploadFile
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from edged.api.errors import BadRequestError, EdgedError, ForbiddenError
from edged.api.wire import Reply
from edged.server.console.rendering import link, rendered
from edged.server.console.sessions import Session, Sessions
from edged.server.console.wording import worded
from edged.server.http.calls import Bearer
from edged.server.http.intake import MOST_FORM_BYTES
from edged.server.http.replies import status_of
from edged.service.admission.access import authorise
from edged.service.principal import Principal
from edged.service.table import OPERATIONS

PATIENCE_MS = 30_000
"""The timeout of a page's calls. A person waits longer than a door does."""


class Page(NamedTuple):
    method: str
    path: str
    handler: Callable[["Visit"], Awaitable[Response]]
    most_bytes: int = MOST_FORM_BYTES


@dataclass(frozen=True)
class Visit:
    request: Request
    sessions: Sessions
    session: Session
    bearer: Bearer
    principal: Principal
    form: FormData

    async def call(self, op: str, **fields: Any) -> Reply:
        size = sum(len(print_["data"]) for print_ in (*fields.get("prints", ()), fields.get("print")) if print_)
        return await self.bearer.call(op, size, timeout_ms=PATIENCE_MS, **fields)

    def may(self, op: str) -> bool:
        """Whether to offer an operation on a page. The service decides whether it is allowed."""
        try:
            authorise(OPERATIONS[op], self.principal)
        except (KeyError, ForbiddenError):
            return False
        return True

    def text(self, name: str) -> str:
        """A field from the form, or else from the URL."""
        value = self.form.get(name, self.request.query_params.get(name))
        return value if isinstance(value, str) else ""

    def texts(self, name: str) -> list[str]:
        values = self.form.getlist(name) or self.request.query_params.getlist(name)
        return [value for value in values if isinstance(value, str)]

    def whole(self, name: str) -> int | None:
        text = self.text(name).strip()
        if text and not (text.isdecimal() and len(text) < 19):
            raise BadRequestError(f"{name}: it must be a whole number.", reason="invalid_field")
        return int(text) if text else None

    def files(self, name: str) -> list[tuple[str, bytes]]:
        parts = self.form.getlist(name)
        return [(part.filename, part.file.read()) for part in parts if isinstance(part, UploadFile) and part.filename]

    def sensor(self) -> dict[str, Any]:
        """What the form's file options say of its prints."""
        numbers = {name: number for name in ("dpi", "width", "height") if (number := self.whole(name)) is not None}
        return numbers | ({"mirrored": True} if self.text("mirrored") else {})

    @property
    def is_refresh(self) -> bool:
        """Whether the page asked, rather than the person."""
        return "x-refresh" in self.request.headers

    def page(self, template: str, error: EdgedError | None = None, **context: Any) -> Response:
        notices = []
        if not self.is_refresh:
            notices, self.session.notices = self.session.notices, []
        if error:
            notices.append(("bad", worded(error)))
        return rendered(template, status_of(error) if error else 200, visit=self, notices=notices, **context)

    def redirect(self, path: str, done: str | None = None, **query: Any) -> Response:
        if done:
            self.session.notices = [("good", done)]
        return RedirectResponse(link(path, **query), 303)
