"""The table of subjects' histories, and the index of the names and prints that each has given up."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgpack

from edged.core import sqlite
from edged.gallery.history import History
from edged.gallery.store.schema import Database, rows_of, value_of


def get(database: Database, subjects: Iterable[int]) -> dict[int, History]:
    return {subject: history_of(value) for subject in subjects if (value := value_of(database, "histories", subject))}


def readable(database: Database) -> dict[int, History]:
    """As many as damage leaves."""
    return {subject: history_of(value) for subject, value in sqlite.readable_rows(database, "histories", "value")}


def who_gave_up(database: Database, hashes: Iterable[bytes]) -> set[int]:
    query = "SELECT subject FROM given_up WHERE hash = ?"
    return {subject for one in hashes for (subject,) in rows_of(database, query, one)}


def put(database: Database, histories: Mapping[int, History], sequence: int, *, indexed: bool = True) -> None:
    """`sequence` is noted for those who are gone, unless an earlier one is."""
    query = """INSERT INTO histories VALUES (?1, ?2, ?3)
        ON CONFLICT DO UPDATE SET left_at = CASE WHEN ?2 NOT NULL THEN coalesce(left_at, ?2) END, value = ?3"""
    for subject, history in histories.items():
        if indexed:
            earlier = get(database, [subject]).get(subject, History()).given_up
            taken_back, new = earlier - history.given_up, history.given_up - earlier
            database.executemany(
                "DELETE FROM given_up WHERE (hash, subject) = (?, ?)", [(one, subject) for one in taken_back]
            )
            database.executemany("REPLACE INTO given_up VALUES (?, ?)", [(one, subject) for one in new])
        stated = {name: value for name, value in vars(history).items() if value}
        database.execute(query, (subject, sequence if history.gone else None, msgpack.packb(stated, default=list)))


def history_of(value: bytes) -> History:
    stated: dict[str, Any] = msgpack.unpackb(value)
    sets: dict[str, Any] = {name: frozenset(each) for name, each in stated.items() if isinstance(each, list)}
    return History(**stated | sets)
