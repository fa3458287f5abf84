"""From a change as it is asked for to what is written: whom it touches, and which prints it adds and removes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import msgpack
import numpy as np

from edged.api.errors import ExistsError
from edged.gallery.change import Change
from edged.gallery.memory.snapshot import Snapshot
from edged.gallery.record import Record
from edged.gallery.store import cards, prints, records
from edged.gallery.store.schema import Database, State
from edged.index.columns import Columns, Rows


@dataclass(frozen=True)
class Commit:
    change: Change
    state: State
    """As it is before."""
    before: dict[int, Record]
    after: dict[int, Record]
    """Everybody whom the change touches, as they are and as they will be."""
    added: Columns
    """With their ids and owners."""
    removed: Rows
    templates: list[bytes]

    @classmethod
    def of(
        cls, database: Database, change: Change, state: State, snapshot: Snapshot, quarantined: frozenset[int]
    ) -> "Commit":
        added = change.columns or Columns.zeros(0, snapshot.basis.cascade.stages)
        if len(added) != len(change.prints) or added.projections.shape[1] != snapshot.basis.cascade.stages:
            raise ValueError("A change has a row of columns for each print, under the gallery's basis.")
        owners = [int(stored.owner) for stored in change.prints]
        gone, named = set(map(int, change.gone)), set(map(int, change.removed))
        given = {record.id: record for record in change.records}
        losing = (found[0] for print_id in named if (found := prints.described(database, print_id)))
        before = {each: record for each in {*given, *gone, *owners, *losing} if (record := records.get(database, each))}
        after = {
            subject: replace(record, sequence=state.sequence + 1)
            for subject, record in (before | given).items()
            if subject not in gone
        }
        if not after.keys() >= {*owners, *given}:
            raise ValueError("A change stores records and prints only for people who stay.")
        _require_own_names(after, before, lambda name: records.named(database, name))
        held = snapshot.owned_by(np.array(list(before), np.uint64))
        # A new print of a finger takes the place of a quarantined one.
        renewed = {(stored.owner, stored.finger) for stored in change.prints if not change.mends}
        goes = [
            print_id in named or owner in gone or (print_id in quarantined and (owner, finger) in renewed)
            for print_id, owner, finger in zip(
                *(a.tolist() for a in (held.ids, held.owners, held.fingers)), strict=True
            )
        ]
        added = replace(added, ids=state.next_print + np.arange(len(added)), owners=np.array(owners, np.uint64))
        templates = [prints.value_of(stored.to_bytes()) for stored in change.prints]
        return cls(change, state, before, after, added, held[np.array(goes, np.bool_)], templates)

    @property
    def sequence(self) -> int:
        return self.state.sequence + 1

    @property
    def outdates(self) -> int:
        """How many records lose a name, a detail, a card or a PIN, which must then leave the disk."""
        pairs = ((old, self.after.get(subject)) for subject, old in self.before.items())
        return sum(not new or _personal(old) != _personal(new) for old, new in pairs)

    @property
    def shuts_out(self) -> bool:
        """Whether it removes or suspends anybody, or takes a print or a card away."""
        pairs = ((old, self.after[subject]) for subject, old in self.before.items())
        return bool(len(self.removed) or self.change.gone) or any(
            new.suspended or not {*old.cards} <= {*new.cards} for old, new in pairs
        )

    def changes_to_state(self) -> dict[str, Any]:
        state, change = self.state, self.change
        # A stand-in that is merely edited still lacks its dates, so a backup must still be able to mend it.
        is_whole = change.mends or change.copied
        settled = {*change.gone, *(record.id for record in change.records if is_whole or not record.suspended)}
        return {
            "sequence": self.sequence,
            "subjects": state.subjects + len(self.after) - len(self.before),
            "prints": state.prints + len(self.added) - len(self.removed),
            "next_print": state.next_print + len(self.added),
            "marks": {**state.marks, **change.marks},
            "lost_records": tuple(subject for subject in state.lost_records if subject not in settled),
        }

    def write(self, database: Database, forgotten: int) -> None:
        """The events of the changes up to `forgotten` go."""
        sides = self.before, self.after
        records.erase(database, self.before.keys() - self.after.keys())
        for record in self.after.values():
            records.put(database, record)
        for subject in self.before | self.after:
            cards.change(database, subject, *(side[subject].cards if subject in side else () for side in sides))
        new, removed = self.added.ids.tolist(), self.removed.ids.tolist()
        for print_id, stored in zip(new, self.change.prints, strict=True):
            prints.add(database, print_id, int(stored.owner), int(stored.finger), stored.digest)
        prints.put_values(database, "templates", zip(new, self.templates, strict=True))
        rows = self.added.to_bytes()
        size = len(rows) // max(len(new), 1)
        each_row = ((print_id, rows[row * size : (row + 1) * size]) for row, print_id in enumerate(new))
        prints.put_values(database, prints.columns_table(self.state.generation), each_row)
        prints.remove(database, removed)
        prints.renew_block_keys(database, [*new, *removed])
        database.execute("DELETE FROM events WHERE id <= ?", (forgotten,))
        if self.change.events:
            database.execute("INSERT INTO events VALUES (?, ?)", (self.sequence, msgpack.packb(self.change.events)))


def _personal(record: Record) -> tuple[object, ...]:
    return record.name, record.details, record.cards, record.pin_hash


def _require_own_names(
    after: dict[int, Record], before: dict[int, Record], named: Callable[[str], Record | None]
) -> None:
    names = {record.name for record in after.values()}
    holders = map(named, names - {record.name for record in before.values()})
    if len(names) < len(after) or any(holders):
        raise ExistsError("Somebody else has that name.", reason="name_taken")
