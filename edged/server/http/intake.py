"""Takes in a request's body, within bounds on its size, its speed, and what all the requests in progress hold."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from starlette.datastructures import FormData
from starlette.formparsers import FormParser, MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from edged.api.errors import BadRequestError, BusyError, TooLargeError
from edged.api.wire import MOST_REQUEST_BYTES
from edged.server.http.connections import PATIENCE_SECONDS

MOST_BODY_BYTES = MOST_REQUEST_BYTES * 4 // 3
"""The largest request, in base64."""
MOST_HELD_BYTES = 128 * 2**20
"""The bytes that all requests may hold together. One caller may hold half."""
MOST_AT_ONCE = 64
"""The most requests and streams of one caller: a quarter of the connections."""
LEAST_BYTES_A_SECOND = 8 * 1024
MOST_PARTS = 500
MOST_FORM_BYTES = 256 * 1024
"""The largest form with no files."""
PARSED_AT_A_TIME = 128 * 1024
"""The bytes of a form that are parsed before other requests get their turn."""
MULTIPART = "multipart/form-data"


class Intake:
    """What each caller's requests hold. Only the event loop's thread uses it."""

    def __init__(self) -> None:
        self._requests: Counter[str] = Counter()
        self._bytes: Counter[str] = Counter()

    @contextmanager
    def place(self, caller: str) -> Iterator[None]:
        if self._requests[caller] >= MOST_AT_ONCE:
            message = f"One token may have {MOST_AT_ONCE} requests and streams open at once."
            raise BusyError(message, reason="too_many_at_once", retry_after_ms=1000)
        self._requests[caller] += 1
        try:
            yield
        finally:
            self._requests[caller] -= 1
            if not self._requests[caller]:
                del self._requests[caller], self._bytes[caller]

    @asynccontextmanager
    async def body(self, request: Request, caller: str, most: int = MOST_BODY_BYTES) -> AsyncIterator[bytes]:
        """A request's body, which counts against the caller until the block ends."""
        size = 0
        chunks = []
        with self.place(caller):
            _require_within(int(request.headers.get("content-length", 0)), most)
            try:
                async for chunk in _steadily(request):
                    size += len(chunk)
                    self._bytes[caller] += len(chunk)
                    _require_within(size, most)
                    if self._bytes[caller] > MOST_HELD_BYTES / 2 or self._bytes.total() > MOST_HELD_BYTES:
                        message = "Too many large requests are in progress."
                        raise BusyError(message, reason="queue_full", retry_after_ms=1000)
                    chunks.append(chunk)
                whole = b"".join(chunks)
                chunks.clear()
                yield whole
            finally:
                self._bytes[caller] -= size


def _require_within(size: int, most: int) -> None:
    if size > most:
        limit = f"{MOST_REQUEST_BYTES >> 20} MiB" if most >= MOST_REQUEST_BYTES else f"{most:,} bytes"
        raise TooLargeError(f"A request holds at most {limit}.", reason="too_many_bytes")


async def _steadily(request: Request) -> AsyncIterator[bytes]:
    now = asyncio.get_running_loop().time
    deadline = now() + PATIENCE_SECONDS
    chunks = request.stream()
    while True:
        try:
            async with asyncio.timeout_at(deadline):
                chunk = await anext(chunks, None)
        except (TimeoutError, ClientDisconnect):
            raise BadRequestError("The request's body stopped arriving.", reason="slow") from None
        if chunk is None:
            return
        deadline = min(deadline + len(chunk) / LEAST_BYTES_A_SECOND, now() + PATIENCE_SECONDS)
        yield chunk


class _InMemory(MultiPartParser):
    spool_max_size = MOST_BODY_BYTES
    """The size up to which a part stays in memory, so that no print passes through a temporary file."""


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def read_form(request: Request, body: bytes) -> FormData:
    async def whole() -> AsyncGenerator[bytes, None]:
        for start in range(0, len(body), PARSED_AT_A_TIME):
            yield body[start : start + PARSED_AT_A_TIME]
            await asyncio.sleep(0)
        yield b""

    try:
        if media_type(request) == MULTIPART:
            return await _InMemory(request.headers, whole(), max_files=MOST_PARTS, max_fields=MOST_PARTS).parse()
        _require_within(len(body), MOST_FORM_BYTES)
        return await FormParser(request.headers, whole(), max_fields=MOST_PARTS).parse()
    except MultiPartException as error:
        raise BadRequestError(f"The form cannot be read. {error.message}", reason="not_a_form") from None
