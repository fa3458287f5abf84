"""Events of commands that do not own the gallery, and may lack its key. Each waits in a small file for the owner."""

import json
import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import apsw

from edged.api.durable import replace_file
from edged.api.events import Event
from edged.service.journal import queries
from edged.service.journal.database import Kind, insert, log

PREFIX = "journal.note-"
_TEXTS = ("op", "device", "reason", "note")
"""All that is believed of a note beside its time. It is not authenticated, so it can tell of no subject or decision."""


def note(folder: Path, op: str, device: str = "local", **fields: Any) -> None:
    """Journals a change that was made beside the gallery, from any process. The change stands even if this fails."""
    try:
        replace_file(folder / f"{PREFIX}{secrets.token_hex(8)}", json.dumps(vars(Event(op, device, **fields))).encode())
    except OSError as error:
        log.error("The journal could not record %s: %s.", op, error)


def waiting(folder: Path) -> dict[Path, Event]:
    """The notes in a folder, oldest first. A damaged one becomes an event that says so."""
    found = {}
    for name in os.listdir(folder):  # noqa: PTH208 (each decision pays for this)
        if name.startswith(PREFIX):
            with suppress(OSError):
                found[folder / name] = _read(folder / name)
    return dict(sorted(found.items(), key=lambda each: each[1].time))


def insert_new(database: apsw.Connection, events: Iterable[Event]) -> None:
    """Inserts those of the notes' events that the journal lacks. A note is deleted only after its event is on disk."""
    insert(database, [(Kind.CHANGE, event) for event in events if not queries.holds(database, event)])


def _read(path: Path) -> Event:
    with suppress(ValueError, TypeError, KeyError, OverflowError):
        fields = json.loads(path.read_bytes())
        texts: dict[str, Any] = {name: fields[name] for name in _TEXTS if fields[name] is not None}
        if all(map(str.isprintable, texts.values())) and 0 <= fields["time"] < 2**37:
            return Event(**texts, time=float(fields["time"]))
    return Event("unknown", "unknown", "damaged", time=path.stat().st_mtime)
