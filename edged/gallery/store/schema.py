"""The tables of gallery.db, and the one row that describes the gallery as a whole. docs/format.md explains them.

SQLite zeroes a row that is deleted. But where it has repacked a page with rows of different sizes, an earlier copy of
the row can stay in the unused part of that page. So whatever must be erasable is kept in one of three ways:

- in a row that keeps its size and its place for good, and is overwritten: `records` and `blocks`;
- among rows of one size, whose pages are never repacked: `by_name`, `cards` and the columns;
- encrypted under a key that lies on an overflow page, which is never copied: `templates`.
"""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path
from typing import Any, TypeAlias

import apsw
import msgpack

from edged.core import sqlite
from edged.gallery import files

Database: TypeAlias = apsw.Connection

PAGE_BYTES = 2048
"""Pages of 4,096 bytes waste 6% more of the disk on templates, and pages of 1,024 make a fetch a third slower."""
FIRST_ID = 2**23
"""Prints and record slots are numbered from here, so that every number takes the same room."""

SCHEMA = """
CREATE TABLE state (id INTEGER PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE fitted (id INTEGER PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE records (slot INTEGER PRIMARY KEY, name_key BLOB NOT NULL, body BLOB NOT NULL);
CREATE INDEX by_name ON records (name_key);
CREATE TABLE subjects (
    id INTEGER PRIMARY KEY, slot INTEGER NOT NULL, sequence INTEGER NOT NULL,
    groups TEXT NOT NULL, suspended INTEGER NOT NULL, erase_at REAL
);
CREATE INDEX by_sequence ON subjects (sequence);
CREATE INDEX by_groups ON subjects (groups, suspended);
CREATE INDEX by_erase_at ON subjects (erase_at) WHERE erase_at IS NOT NULL;
CREATE TABLE cards (key BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE prints (id INTEGER PRIMARY KEY, subject INTEGER NOT NULL, finger INTEGER NOT NULL, digest TEXT NOT NULL);
CREATE INDEX by_subject ON prints (subject, finger);
CREATE TABLE templates (id INTEGER PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE columns_0 (id INTEGER PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE columns_1 (id INTEGER PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE blocks (id INTEGER PRIMARY KEY, key BLOB NOT NULL);
CREATE TABLE removed (id INTEGER PRIMARY KEY);
CREATE TABLE histories (id INTEGER PRIMARY KEY, left_at INTEGER, value BLOB NOT NULL);
CREATE INDEX by_left_at ON histories (left_at) WHERE left_at IS NOT NULL;
CREATE TABLE given_up (hash BLOB, subject INTEGER, PRIMARY KEY (hash, subject)) WITHOUT ROWID;
CREATE TABLE events (id INTEGER PRIMARY KEY, value BLOB NOT NULL);
"""


class Fitted(IntEnum):
    """The rows of `fitted`: what the columns were worked out with."""

    CLASSIFIER = 1
    CASCADE = 2


def random_name() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True)
class State:
    epoch: str = field(default_factory=random_name)
    """New after a restore."""
    sequence: int = 0
    """Of the last change."""
    subjects: int = 0
    prints: int = 0
    """How many of each there must be, so that no loss goes unnoticed."""
    next_print: int = FIRST_ID
    marks: Mapping[str, bytes] = field(default_factory=dict)
    model: str = ""
    """The name of the model that the classifier and cascade were last used with."""
    site_classifier: bool = False
    site_cascade: bool = False
    """Whether each was installed here. If not, it follows what edged ships."""
    stamp: str = ""
    """Names the basis of the columns that are in use."""
    generation: int = 0
    """Which table has those columns. Re-indexing in the background fills the other."""
    histories_since: int = 0
    """The sequence at which the histories began. What earlier changes withdrew is not known."""
    histories_name: str = field(default_factory=random_name)
    """New whenever histories are lost."""
    lacks_journal: bool = False
    """The removals that only the journal knows of are still to be taken into the histories."""
    lost_records: tuple[int, ...] = ()
    """The subjects whose records were damaged, and are stood in for by suspended ones."""

    @classmethod
    def read(cls, database: Database) -> "State":
        return cls(**msgpack.unpackb(value_of(database, "state", 1), use_list=False))

    def write(self, database: Database) -> None:
        database.execute("REPLACE INTO state VALUES (1, ?)", (msgpack.packb(vars(self)),))

    def with_histories_lost(self) -> "State":
        return replace(self, histories_since=self.sequence, histories_name=random_name(), lacks_journal=True)


def rows_of(database: Database, query: str, *values: Any) -> list[Any]:
    return database.execute(query, values).fetchall()


def value_of(database: Database, table: str, row: int) -> bytes:
    """Empty if there is no such row."""
    return bytes(database.execute(f"SELECT value FROM {table} WHERE id = ?", (row,)).get or b"")


def connect(path: Path, secret: bytes, *, readonly: bool = False) -> Database:
    """Refuses a file that is empty, of which SQLite would make a new database, and delete the log."""
    if not path.stat().st_size:
        raise files.damaged(path, "the file is empty")
    return sqlite.connect(path, key_of(secret), readonly=readonly)


def key_of(secret: bytes) -> bytes:
    return sqlite.key_for(secret, "gallery")
