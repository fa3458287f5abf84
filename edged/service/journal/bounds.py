"""Which events must go, so that the journal keeps within its age and size."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import apsw

from edged.api.fields import DAY
from edged.service.journal.database import Kind

SHARES = {Kind.CHANGE: 0.25, Kind.DECISION: 0.65, Kind.REFUSAL: 0.1}
"""Each kind's share of the size. A kind loses events only while it holds more, so no flood pushes out another."""
BATCH = 200
"""The number of events that are deleted at a time: about a millisecond for which a door's event would wait."""
SLACK = 0.01
"""The share of the events that is freed beyond the need, so that they are not counted again at once."""


@dataclass(frozen=True)
class Bounds:
    days: float
    megabytes: float

    def excess(self, database: apsw.Connection, now: float) -> Iterator[list[int]]:
        """Batches of sequence numbers. The caller deletes each before it asks for the next."""
        cutoff = now - self.days * DAY
        kept_from = _first_in_date(database, cutoff, now)
        for kind in Kind:
            while old := _oldest(database, kind, cutoff, kept_from):
                yield old
        while (over := 1 - self.megabytes * 2**20 / _size(database)) > 0:
            query = "SELECT count(*) FROM events WHERE kind = ?"
            counts = {kind: database.execute(query, (kind,)).get for kind in Kind}
            if not any(counts.values()):
                return
            for _ in range(math.ceil((over + SLACK) * sum(counts.values()) / BATCH)):
                kind = max(Kind, key=lambda kind: counts[kind] / SHARES[kind])
                counts[kind] -= BATCH
                yield _oldest(database, kind, math.inf, math.inf)


def _first_in_date(database: apsw.Connection, cutoff: float, now: float) -> float:
    """The sequence number from which no event is too old. One that follows it with an older time had a wrong clock."""
    query = "SELECT sequence FROM events WHERE kind = ? AND time BETWEEN ? AND ? ORDER BY time LIMIT 1"
    firsts = (sequence for kind in Kind for (sequence,) in database.execute(query, (kind, cutoff, now)))
    return float(min(firsts, default=math.inf))


def _oldest(database: apsw.Connection, kind: Kind, before_time: float, before_sequence: float) -> list[int]:
    query = "SELECT sequence FROM events WHERE kind = ? AND time < ? AND +sequence < ? ORDER BY time LIMIT ?"
    return [sequence for (sequence,) in database.execute(query, (kind, before_time, before_sequence, BATCH))]


def _size(database: apsw.Connection) -> int:
    """The journal's bytes without the free pages, which new events fill before the file grows."""
    pages, free, size = (int(database.pragma(name)) for name in ("page_count", "freelist_count", "page_size"))
    return (pages - free) * size
