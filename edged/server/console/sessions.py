"""Who is signed in, and their unfinished work. It is all in memory, so no print reaches the disk before it is saved."""

import asyncio
import secrets
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from edged.api.errors import BusyError, NotFoundError
from edged.clock.reading import uptime

IDLE_SECONDS = 3600
LIFE_SECONDS = 12 * 3600
"""A session's life: a long shift."""
SESSIONS_A_TOKEN = 20
WORK_A_SESSION = 6
WORK_SECONDS = 15 * 60
MOST_WORK_BYTES = 128 * 2**20
"""The bytes of unfinished work that all sessions may hold together."""


class Work(Protocol):
    @property
    def size(self) -> int: ...


Kind = TypeVar("Kind", bound=Work)


@dataclass(eq=False)
class Session:
    identity: str
    """The identity of the session's token."""
    began: float = field(default_factory=uptime)
    used: float = field(default_factory=uptime)
    notices: list[tuple[str, str]] = field(default_factory=list)
    """A tone and a text, for the next page."""
    work: dict[str, tuple[Work, asyncio.TimerHandle]] = field(default_factory=dict)

    @property
    def expired(self) -> bool:
        return uptime() > min(self.began + LIFE_SECONDS, self.used + IDLE_SECONDS)

    def keep(self, work: Work, key: str | None = None) -> str:
        """Keeps work under a key of its own, so that prints left in one tab can never join the next person's."""
        key = key or secrets.token_urlsafe(9)
        self.drop(key)
        if len(self.work) >= WORK_A_SESSION:
            self.drop(min(self.work, key=lambda each: self.work[each][0].size > 0))
        self.work[key] = work, asyncio.get_running_loop().call_later(WORK_SECONDS, self.drop, key)
        return key

    def kept(self, key: str, kind: type[Kind]) -> Kind:
        work = self.work[key][0] if key in self.work else None
        if not isinstance(work, kind):
            message = f"That was finished, or was left for {WORK_SECONDS // 60} minutes and forgotten. Start again."
            raise NotFoundError(message, reason="lapsed")
        return work

    def drop(self, key: str) -> None:
        if key in self.work:
            self.work.pop(key)[1].cancel()


class Sessions:
    """The open sessions. Only the event loop's thread uses it."""

    def __init__(self) -> None:
        self._sessions: dict[str, Session] = {}

    def begin(self, identity: str) -> str:
        """Begins a session, and returns its cookie's value."""
        own = [key for key, session in self._sessions.items() if session.identity == identity]
        for key in [*own[: 1 - SESSIONS_A_TOKEN], *(key for key, each in self._sessions.items() if each.expired)]:
            self.end(key)
        key = secrets.token_urlsafe(32)
        self._sessions[key] = Session(identity)
        return key

    def find(self, key: str) -> Session | None:
        if key in self._sessions and self._sessions[key].expired:
            self.end(key)
        return self._sessions.get(key)

    def end(self, key: str) -> None:
        if session := self._sessions.pop(key, None):
            for work in list(session.work):
                session.drop(work)

    def require_room(self, more: int) -> None:
        held = sum(work.size for session in self._sessions.values() for work, _ in session.work.values())
        if held + more > MOST_WORK_BYTES:
            message = "Too many unsaved prints are open in the console. Save or discard some first."
            raise BusyError(message, reason="queue_full", retry_after_ms=60_000)
