"""One-time links that sign a browser in as a listed token, whose secret nobody then needs to know."""

import secrets
import threading

from edged.api.errors import ForbiddenError
from edged.clock.reading import uptime

LINK_MINUTES = 10
MOST_LINKS = 100


class Links:
    def __init__(self) -> None:
        self.url: str | None = None
        """The address of the console, while it is served."""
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
        """Spends a link, and returns its token's identity."""
        with self._lock:
            identity, end = self._unused.pop(code, ("", 0))
        if uptime() > end:
            message = f"That link has been used, or is over {LINK_MINUTES} minutes old. Ask for a new one."
            raise ForbiddenError(message, reason="spent_link")
        return identity
