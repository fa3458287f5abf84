"""The bounded queue between the transports and a lane's workers."""

import threading
from collections import deque
from collections.abc import Hashable
from typing import Generic, Protocol, TypeVar

MOST_QUEUED_BYTES = 64 * 2**20


class Waiting(Protocol):
    @property
    def client(self) -> Hashable: ...
    @property
    def size(self) -> int: ...
    @property
    def deadline(self) -> float: ...


Item = TypeVar("Item", bound=Waiting)


class Backlog(Generic[Item]):
    """Serves clients in turn. When it is full, the client that holds most of it loses its newest request."""

    def __init__(self, capacity: int, most_bytes: int = MOST_QUEUED_BYTES) -> None:
        self.capacity = capacity
        self.most_bytes = most_bytes
        self.depth = 0
        self._bytes = 0
        self._lines: dict[Hashable, deque[Item]] = {}
        self._closed = False
        self._lock = threading.RLock()
        self._idle: list[threading.Condition] = []
        """A condition for each idle worker. The latest is woken first, since its data is still in the cache."""

    def put(self, item: Item) -> list[Item]:
        """Returns what no longer fits, which may be the item itself."""
        with self._lock:
            if self._closed:
                return [item]
            self._lines.setdefault(item.client, deque()).append(item)
            self.depth += 1
            self._bytes += item.size
            dropped = []
            while self.depth > self.capacity or self._bytes > self.most_bytes:
                # On a tie the first wins, so the newcomer gives way.
                greediest = max([self._lines.get(item.client, deque()), *self._lines.values()], key=self._share)
                dropped.append(self._remove(greediest[-1]))
            if self._idle:
                self._idle.pop().notify()
            return dropped

    def take(self) -> Item | None:
        """Waits for the next client's oldest request. None means that the backlog was closed."""
        with self._lock:
            while not (self._lines or self._closed):
                self._idle.append(called := threading.Condition(self._lock))
                called.wait()
            if self._closed:
                return None
            client = next(iter(self._lines))
            self._lines[client] = self._lines.pop(client)
            return self._remove(self._lines[client][0])

    def expired(self, now: float) -> list[Item]:
        with self._lock:
            late = [item for line in self._lines.values() for item in line if item.deadline <= now]
            return [self._remove(item) for item in late]

    def close(self) -> list[Item]:
        """Sends the workers home, and returns what was still waiting."""
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().notify()
            return self.expired(float("inf"))

    def _share(self, line: deque[Item]) -> int:
        return len(line) if self.depth > self.capacity else sum(item.size for item in line)

    def _remove(self, item: Item) -> Item:
        line = self._lines[item.client]
        line.remove(item)
        if not line:
            del self._lines[item.client]
        self.depth -= 1
        self._bytes -= item.size
        return item
