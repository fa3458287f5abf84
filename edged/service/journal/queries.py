"""Searches of the journal."""

from collections import Counter
from dataclasses import dataclass

import apsw

from edged.api.events import PEOPLE, Event
from edged.service.journal.database import COLUMNS, Kind, columns, event_of

HOUR = 3600


@dataclass(frozen=True)
class Filter:
    """The events that a search wants. A field that is None asks nothing."""

    subject: int | None = None
    device: str | None = None
    door: str | None = None
    op: str | None = None
    outcome: str | None = None
    since: float | None = None
    until: float | None = None


def last(database: apsw.Connection) -> int:
    return int(database.execute("SELECT max(seq) FROM sqlite_sequence").get or 0)


def last_time(database: apsw.Connection) -> float | None:
    """The time of the latest event that happened on this machine."""
    time: float | None = database.execute(
        "SELECT time FROM events WHERE door IS NULL ORDER BY sequence DESC LIMIT 1"
    ).get
    return time


def page(database: apsw.Connection, wanted: Filter, after: int, through: int, limit: int, latest: bool) -> list[Event]:
    """The first events of a range of sequence numbers, or with `latest` its last ones, newest first."""
    tests = {"device = ?": wanted.device, "door = ?": wanted.door, "op = ?": wanted.op, "outcome = ?": wanted.outcome}
    times = {"time >= ?": wanted.since, "time < ?": wanted.until}
    given = {test: value for test, value in (tests | times).items() if value is not None}
    where = " AND ".join(["sequence > ?", "sequence <= ?", *given])
    if wanted.since is not None and wanted.subject is None and not after:
        after = _last_before(database, wanted.since, through)
    values = [after, through, *given.values()]
    selects = [f"SELECT {COLUMNS} FROM events NOT INDEXED WHERE {where}"]
    if wanted.subject is not None:
        ids = ", ".join(map(str, _with_merged(database, wanted.subject)))
        selects = [
            f"SELECT {COLUMNS} FROM events INDEXED BY by_{role} WHERE {where} AND {role} IN ({ids})" for role in PEOPLE
        ]
    queries = (f"{select} ORDER BY sequence {'DESC' if latest else 'ASC'} LIMIT {limit:d}" for select in selects)
    found = {event.sequence: event for query in queries for event in map(event_of, database.execute(query, values))}
    return [found[sequence] for sequence in sorted(found, reverse=latest)[:limit]]


def duress(database: apsw.Connection, since: float) -> list[Event]:
    query = f"SELECT {COLUMNS} FROM events INDEXED BY by_duress WHERE duress IS NOT NULL AND time >= ? ORDER BY time"
    return list(map(event_of, database.execute(query, (since,))))


def hours(database: apsw.Connection) -> dict[str, tuple[str | None, str | None]]:
    """The hours and the country that each group was last given."""
    if "changes" not in columns(database, "events"):
        return {}
    query = f"""
        SELECT note, changes ->> '$.hours[1]', changes ->> '$.country[1]' FROM events
        WHERE kind = {Kind.CHANGE:d} AND op = 'set_group' ORDER BY +sequence
    """
    return {group: (text, country) for group, text, country in database.execute(query)}


def _last_before(database: apsw.Connection, since: float, otherwise: int) -> int:
    """The number before the first event from a time on. Clocks get set and doors report late, so order is rough."""
    kinds = ", ".join(str(int(kind)) for kind in Kind)
    query = f"SELECT min(sequence) FROM events INDEXED BY by_time WHERE kind IN ({kinds}) AND time >= ?"
    first = database.execute(query, (since,)).get
    return otherwise if first is None else int(first) - 1


def _with_merged(database: apsw.Connection, subject: int) -> list[int]:
    """A subject's id, and those of all who were merged into them."""
    query = """
        WITH RECURSIVE same(id) AS (VALUES (?) UNION SELECT leaving FROM merged, same WHERE staying = id)
        SELECT id FROM same
    """
    return [each for (each,) in database.execute(query, (subject,))]


def present_id(database: apsw.Connection, subject: int) -> int:
    """The id under which a subject goes on after any merges."""
    seen = set()
    while subject not in seen:
        seen.add(subject)
        subject = database.execute("SELECT staying FROM merged WHERE leaving = ?", (subject,)).get or subject
    return subject


def merges(database: apsw.Connection) -> dict[int, int]:
    """For each subject who was merged, whom they were merged into."""
    return dict(iter(database.execute("SELECT leaving, staying FROM merged")))


def departures(database: apsw.Connection) -> dict[int, int | None]:
    """The subjects who were removed and not brought back, and whom each merged one went on as."""
    gone: dict[int, int | None] = dict(merges(database))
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


def changes(database: apsw.Connection) -> dict[int, list[tuple[float, bool]]]:
    """The times of the changes to each subject after enrolment, and whether each may have withdrawn something."""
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


def holds(database: apsw.Connection, change: Event) -> bool:
    query = "SELECT count(*) FROM events WHERE kind = ? AND time = ? AND op = ? AND +subject IS ? AND note IS ?"
    return bool(database.execute(query, (Kind.CHANGE, change.time, change.op, change.subject, change.note)).get)


def outcomes(database: apsw.Connection, ops: list[str], since: float) -> dict[int, Counter[str]]:
    """The counts of the outcomes of these operations, by the hour from `since`."""
    query = f"""
        SELECT CAST((time - ?) / {HOUR} AS INTEGER) AS hour, outcome, count(*) FROM events
        WHERE kind IN ({Kind.DECISION:d}, {Kind.REFUSAL:d}) AND time >= ? AND op IN ({", ".join("?" * len(ops))})
        GROUP BY hour, outcome
    """
    hours: dict[int, Counter[str]] = {}
    for hour, outcome, count in database.execute(query, [since, since, *ops]):
        hours.setdefault(hour, Counter())[outcome] = count
    return hours
