"""All that a gallery holds at one moment, as far as damage leaves it, and a copy of that under any key.

A check, a backup, a restore, a repair and a change of keys are all this one reading.
"""

import json
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

from edged.api.errors import BusyError
from edged.core import sqlite
from edged.core.progress import Progress, quietly
from edged.gallery import files
from edged.gallery.reader import Reader
from edged.gallery.record import Record
from edged.gallery.store import building, cards, histories, prints, records
from edged.gallery.store.keyring import Keyring
from edged.gallery.store.quarantine import Quarantine
from edged.gallery.store.schema import Fitted, State
from edged.gallery.stored_print import StoredPrint

PRINTS_AT_ONCE = 256
TRIES = 5

Result = TypeVar("Result")


class Contents:
    """Make it inside `reader.one_moment()`, or with `at_one_moment`. Templates are read when they are asked for.

    A record that cannot be read is stood in for by a suspended one, with the name and groups that the indexes have.
    """

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.damaged_tables: set[str] = set()
        self.damaged_prints: list[int] = []
        """Those whose templates were found to be lost, by `templates`."""
        self.state = state = self._present_state()
        self.records: dict[int, bytes] = {}
        """They are kept as they are stored, so that a million can be compared quickly."""
        stand_ins = self._stand_ins(self._read_records())
        self.records |= {subject: records.body_of(record) for subject, record in stand_ins.items()}
        self.lost_records = sorted({*stand_ins, *state.lost_records} & self.records.keys())
        self.prints = [each for each in self._prints() if each[1] in self.records]
        """The id, subject, finger and digest of each, in order of id."""
        self.histories = {subject: histories.history_of(value) for subject, value in self._rows("histories", "value")}
        self.events = dict(self._rows("events", "value"))
        self.fitted = dict(self._rows("fitted", "value"))
        if self.damaged_tables and self._present_state().sequence != state.sequence:
            raise _changed()

    @property
    def unnamed_loss(self) -> str | None:
        """What is lost without a trace of whose it was, if anything is."""
        state = self.state
        if (subjects := state.subjects - len(self.records)) > 0:
            return f"{subjects:,} of its subjects are lost"
        if (lost := state.prints - len(self.prints)) > 0:
            return f"{lost:,} of its prints are lost"
        site = {Fitted.CLASSIFIER: state.site_classifier, Fitted.CASCADE: state.site_cascade}
        lacks_site = any(is_own and part not in self.fitted for part, is_own in site.items())
        return "what the site has trained is lost" if lacks_site else None

    def require_whole(self) -> None:
        if loss := self.unnamed_loss:
            raise files.damaged(self.reader.path, loss)

    def record(self, subject: int) -> Record:
        return records.record_of(self.records[subject])

    def print_ids(self, subject: int) -> list[int]:
        start, stop = (bisect_left(self._by_subject, each, key=itemgetter(1)) for each in (subject, subject + 1))
        return [each[0] for each in self._by_subject[start:stop]]

    def prints_of(self, subject: int) -> list[StoredPrint]:
        """Those that can be read."""
        return list(self.reader.fetch(self.print_ids(subject)).values())

    def templates(self, progress: Progress, label: str) -> Iterator[tuple[list[tuple[Any, ...]], dict[int, bytes]]]:
        """Some prints at a time, with those of their templates that can be read."""
        starts = range(0, len(self.prints), PRINTS_AT_ONCE)
        self.damaged_prints = []
        for start in progress(starts, len(starts), label):
            some = self.prints[start : start + PRINTS_AT_ONCE]
            found = self._values("templates", some)
            self.damaged_prints += (lost := [each[0] for each in some if each[0] not in found])
            if lost and "prints" not in self.damaged_tables and not all(map(self.reader.holds, lost)):
                raise _changed()
            yield some, found

    def copy(self, folder: Path, keyring: Keyring, progress: Progress = quietly, **changes: Any) -> None:
        """Writes a gallery into a staged folder, with nothing that had been removed, and `changes` to its state."""
        state = replace(self.state, **changes)
        table = prints.columns_table(state.generation)
        with building.new_gallery(folder, keyring) as database:
            for record in map(records.record_of, self.records.values()):
                records.put(database, record)
                cards.change(database, record.id, (), record.cards)
            for some, templates in self.templates(progress, "Copying"):
                database.executemany("INSERT INTO prints VALUES (?, ?, ?, ?)", some)
                prints.put_values(database, "templates", templates.items())
                prints.put_values(database, table, self._values(table, some).items())
            prints.renew_block_keys(database, (each[0] for each in self.prints))
            histories.put(database, self.histories, state.sequence)
            database.executemany("INSERT INTO events VALUES (?, ?)", self.events.items())
            database.executemany("INSERT INTO fitted VALUES (?, ?)", self.fitted.items())
            if "histories" in self.damaged_tables:
                state = state.with_histories_lost()
                files.set_aside(folder / files.WITHDRAWALS)
            for earlier in files.lost_withdrawals(self.reader.folder):
                (folder / earlier.name).touch(0o600)
            if len(self.fitted) < len(Fitted):
                state = replace(
                    state, model="", site_classifier=state.site_classifier and Fitted.CLASSIFIER in self.fitted
                )
            replace(
                state,
                subjects=len(self.records),
                prints=len(self.prints),
                next_print=max([state.next_print, *(each[0] + 1 for each in self.prints[-1:])]),
                lost_records=tuple(self.lost_records),
            ).write(database)
        Quarantine(folder).add(self.damaged_prints)

    @cached_property
    def _by_subject(self) -> list[tuple[Any, ...]]:
        return sorted(self.prints, key=itemgetter(1))

    def _present_state(self) -> State:
        try:
            return State.read(self.reader.database)
        except sqlite.DAMAGE:
            self._met_damage("state")
            return self.reader.state

    def _met_damage(self, table: str) -> None:
        self.damaged_tables.add(table)
        self.reader.end_moment()

    def _rows(self, table: str, columns: str) -> Iterator[tuple[Any, ...]]:
        return sqlite.readable_rows(self.reader.database, table, columns, lambda: self._met_damage(table))

    def _index(self, query: str) -> list[tuple[Any, ...]]:
        """An index's entries from both ends, as far as each can be read."""
        found: list[tuple[Any, ...]] = []
        for direction in ("ASC", "DESC"):
            with suppress(*sqlite.DAMAGE):
                found.extend(self.reader.database.execute(f"{query} {direction}"))
                break
        return found

    def _values(self, table: str, some: list[tuple[Any, ...]]) -> dict[int, bytes]:
        with self.reader.reading() as database:
            return prints.values(database, table, [each[0] for each in some], lambda: self._met_damage(table))

    def _read_records(self) -> list[tuple[Any, ...]]:
        """Fills `records`, and returns the rows of `subjects` whose records are lost."""
        slots = {slot: body for slot, body in self._rows("records", "body") if body[0]}

        def takes(row: tuple[Any, ...], body: bytes | None) -> bool:
            if is_sound := bool(body and records.as_noted(body, row[0], row[2])):
                self.records[row[0]] = body or b""
            return is_sound

        rows = self._rows("subjects", "slot, sequence, groups, erase_at")
        lost = [row for row in rows if not takes(row, slots.pop(row[1], None))]
        # A scan may have stepped over a sound page between bad ones.
        lost = [row for row in lost if not takes(row, self._body(row[1]))]
        if "subjects" in self.damaged_tables:
            self.records |= {records.record_of(body).id: body for body in slots.values()}
        elif lost or slots:
            self._met_damage("records")
        return lost

    def _body(self, slot: int) -> bytes | None:
        with suppress(*sqlite.DAMAGE):
            return bytes(self.reader.database.execute("SELECT body FROM records WHERE slot = ?", (slot,)).get or b"")
        return None

    def _stand_ins(self, lost: list[tuple[Any, ...]]) -> dict[int, Record]:
        if not lost:
            return {}
        name_keys = dict(self._index("SELECT slot, name_key FROM records INDEXED BY by_name ORDER BY name_key"))
        taken = {"", *(records.record_of(body).name for body in self.records.values())}
        found = {}
        for subject, slot, sequence, groups, erase_at in lost:
            name = records.name_in(name_keys.get(slot, b""))
            taken.add(name := f"damaged-{subject:016x}" if name in taken else name)
            groups = tuple(json.loads(groups))
            found[subject] = Record(subject, name, groups, erase_at=erase_at, suspended=True, sequence=sequence)
        return found

    def _prints(self) -> list[tuple[Any, ...]]:
        found = list(self._rows("prints", "subject, finger, digest"))
        if "prints" in self.damaged_tables:
            known = {each[0] for each in found}
            for each in set(
                self._index("SELECT id, subject, finger FROM prints INDEXED BY by_subject ORDER BY subject")
            ):
                if each[0] not in known:
                    stored = self.reader.fetch([each[0]]).get(each[0])
                    found.append((*each, stored.digest if stored else ""))
        return sorted(found)


def at_one_moment(reader: Reader, use: Callable[[Contents], Result]) -> Result:
    """Damage ends a moment. If the gallery then changes before all is read, `use` is called again."""
    for _ in range(TRIES - 1):
        with suppress(BusyError), reader.one_moment():
            return use(Contents(reader))
    with reader.one_moment():
        return use(Contents(reader))


def _changed() -> BusyError:
    message = "The gallery is damaged, and keeps changing while it is read. Stop the daemon, and try again."
    return BusyError(message, reason="changing")
