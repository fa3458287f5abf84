"""Searches of the journal."""

import sqlite3
from collections import Counter
from dataclasses import dataclass

from edged.service.journal.database import COLUMNS, Event, Kind, checked

HOUR = 3600


@dataclass(frozen=True)
class Filter:
    """A field that is None asks nothing."""

    subject: int | None = None
    device: str | None = None
    door: str | None = None
    op: str | None = None
    outcome: str | None = None
    since: float | None = None
    until: float | None = None


def last(database: sqlite3.Connection) -> int:
    row = database.execute("SELECT seq FROM sqlite_sequence").fetchone()
    return int(row[0]) if row else 0


def last_time(database: sqlite3.Connection) -> float | None:
    """Of the latest event that happened on this machine."""
    query = f"SELECT checksum, {COLUMNS} FROM events WHERE door IS NULL ORDER BY sequence DESC LIMIT 1"
    row = database.execute(query).fetchone()
    return (checked(row).time or None) if row else None


def page(
    database: sqlite3.Connection, wanted: Filter, after: int, through: int, limit: int, latest: bool
) -> list[Event]:
    """The first events of a range of sequence numbers, or with `latest` its last ones, newest first."""
    tests = {"device = ?": wanted.device, "door = ?": wanted.door, "op = ?": wanted.op, "outcome = ?": wanted.outcome}
    times = {"time >= ?": wanted.since, "time < ?": wanted.until}
    given = {test: value for test, value in (tests | times).items() if value is not None}
    where = " AND ".join(["sequence > ?", "sequence <= ?", *given])
    if wanted.since is not None and wanted.subject is None and not after:
        after = _last_before(database, wanted.since, through)
    values = [after, through, *given.values()]
    source = "events NOT INDEXED"
    if wanted.subject is not None:
        names = [wanted.subject, *_merged_into(database, wanted.subject)]
        source = "events INDEXED BY by_subject"
        where += f" AND subject IN ({', '.join('?' * len(names))})"
        values += names
    order = "DESC" if latest else "ASC"
    query = f"SELECT checksum, {COLUMNS} FROM {source} WHERE {where} ORDER BY sequence {order} LIMIT ?"
    return list(map(checked, database.execute(query, [*values, limit])))


def _last_before(database: sqlite3.Connection, since: float, otherwise: int) -> int:
    """Events are only roughly in order of time: clocks get set, and doors report late."""
    kinds = ", ".join(str(int(kind)) for kind in Kind)
    query = f"SELECT min(sequence) FROM events INDEXED BY by_time WHERE kind IN ({kinds}) AND time >= ?"
    (first,) = database.execute(query, (since,)).fetchone()
    return otherwise if first is None else int(first) - 1


def _merged_into(database: sqlite3.Connection, subject: int) -> list[int]:
    return [leaving for (leaving,) in database.execute("SELECT leaving FROM merged WHERE staying = ?", (subject,))]


def present_id(database: sqlite3.Connection, subject: int) -> int:
    """The id under which a subject goes on after any merges."""
    row = database.execute("SELECT staying FROM merged WHERE leaving = ?", (subject,)).fetchone()
    return int(row[0]) if row else subject


def departures(database: sqlite3.Connection) -> dict[int, int | None]:
    """Those who were removed and not brought back, and whom each merged one went on as."""
    gone: dict[int, int | None] = dict(database.execute("SELECT leaving, staying FROM merged").fetchall())
    query = f"""
        SELECT op, subject, other FROM events WHERE kind = {Kind.CHANGE:d} AND subject IS NOT NULL
        AND (op IN ('merge', 'adopt', 'amend') OR op = 'remove' AND note IS NULL) ORDER BY +sequence
    """
    for op, subject, other in database.execute(query):
        if op == "remove":
            gone[subject] = None
        elif op == "merge":
            gone[other] = subject
        else:
            gone.pop(subject, None)
    return gone


def changes(database: sqlite3.Connection) -> dict[int, list[tuple[float, bool]]]:
    """For those who were changed after enrolment: when, and whether each change may have withdrawn something."""
    query = f"""
        SELECT subject, time, op IN ('update', 'enroll', 'store', 'remove', 'merge', 'amend')
            AND coalesce(note, '') NOT IN ('new', 'name', 'details', 'name, details')
        FROM events WHERE kind = {Kind.CHANGE:d} AND subject IN (
            SELECT subject FROM events WHERE kind = {Kind.CHANGE:d} AND note IS NOT 'new'
        ) ORDER BY +sequence
    """
    found: dict[int, list[tuple[float, bool]]] = {}
    for subject, time, withdraws in database.execute(query):
        found.setdefault(subject, []).append((time, bool(withdraws)))
    return found


def holds(database: sqlite3.Connection, change: Event) -> bool:
    query = "SELECT 1 FROM events WHERE kind = ? AND time = ? AND op = ? AND subject IS ?"
    return database.execute(query, (int(Kind.CHANGE), change.time, change.op, change.subject)).fetchone() is not None


def outcomes(database: sqlite3.Connection, ops: list[str], since: float) -> dict[int, Counter[str]]:
    """Of these operations, by the hour from `since`."""
    query = f"""
        SELECT CAST((time - ?) / {HOUR} AS INTEGER) AS hour, outcome, count(*) FROM events
        WHERE kind IN ({Kind.DECISION:d}, {Kind.REFUSAL:d}) AND time >= ? AND op IN ({", ".join("?" * len(ops))})
        GROUP BY hour, outcome
    """
    hours: dict[int, Counter[str]] = {}
    for hour, outcome, count in database.execute(query, [since, since, *ops]):
        hours.setdefault(hour, Counter())[outcome] = count
    return hours
