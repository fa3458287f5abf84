"""From a change as it is asked for to what is written: who it touches, what it removes, and where it goes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from edged.api.errors import ExistsError, StorageError
from edged.gallery import cards
from edged.gallery.change import Change
from edged.gallery.indexing import stamp_of
from edged.gallery.person import Person
from edged.gallery.roster import Roster
from edged.gallery.segment import Segment, segment_of
from edged.gallery.snapshot import Snapshot
from edged.gallery.store import Store
from edged.gallery.tables import HOLDING, Contents
from edged.index.columns import Columns, Rows


@dataclass(frozen=True)
class Plan:
    change: Change
    before: dict[int, Person]
    after: dict[int, Person]
    """Everybody whom the change touches, as they are and as they will be."""
    entries: dict[int, int]
    """The present card of each of those `before`."""
    added: Columns
    removed: Rows

    @classmethod
    def of(cls, change: Change, store: Store, roster: Roster, snapshot: Snapshot) -> "Plan":
        added = change.columns or Columns.zeros(0, snapshot.basis.cascade.stages)
        if len(added) != len(change.prints) or added.projections.shape[1] != snapshot.basis.cascade.stages:
            raise ValueError("A change has a row of columns for each print, under the gallery's basis.")
        owners = [int(stored.owner) for stored in change.prints]
        gone = set(map(int, change.gone))
        given = {person.id: person for person in change.people}
        touched = {*given, *gone, *owners, *_owners(store, change)}
        present = {owner: card for owner in touched if (card := roster.card(owner))}
        before = {owner: cards.person_of(card) for owner, card in present.items()}
        after = {
            owner: replace(person, sequence=store.sequence + 1)
            for owner, person in (before | given).items()
            if owner not in gone
        }
        if not after.keys() >= {*owners, *given}:
            raise ValueError("A change stores records and prints only for people who stay.")
        _require_own_names(after, before, roster)
        held = snapshot.owned_by(np.array(list(before), np.uint64))
        # A new print of a finger takes the place of a quarantined one.
        renewed = {(stored.owner, stored.finger) for stored in change.prints}
        named = set(map(int, change.removed))
        goes = [
            print_id in named or owner in gone or (print_id in store.quarantine.ids and (owner, finger) in renewed)
            for print_id, owner, finger in zip(
                *(a.tolist() for a in (held.ids, held.owners, held.fingers)), strict=True
            )
        ]
        entries = {owner: cards.trailer_of(card)[0] for owner, card in present.items()}
        added = replace(added, owners=np.array(owners, np.uint64))
        return cls(change, before, after, entries, added, held[np.array(goes, np.bool_)])

    def write(self, store: Store, snapshot: Snapshot) -> tuple[Columns, list[bytes]]:
        """Returns the new prints' columns with their ids, and the new cards, once they are on disk."""
        if self.change.prints:
            store.reserve.keep()
        stamp = stamp_of(snapshot.basis)
        home = min(map(segment_of, self.entries.values()), default=None)
        failure = None
        for segment in store.candidates(home, len(self.added), len(self.after), snapshot.basis.model.name, stamp):
            try:
                return self._append(store, segment, stamp)
            except StorageError as error:
                if error.reason != "damaged":
                    raise
                failure = error  # nothing was written, and another segment will do
        raise failure or AssertionError

    def _append(self, store: Store, segment: Segment, stamp: str) -> tuple[Columns, list[bytes]]:
        first = segment.header.next_id
        added = replace(self.added, ids=first + np.arange(len(self.added)))
        holdings = np.empty(len(added), HOLDING)
        holdings["id"], holdings["owner"], holdings["finger"] = added.ids, added.owners, added.fingers
        contents = Contents(
            [cards.card_of(person, entry) for entry, person in enumerate(self.after.values(), first + len(added))],
            holdings,
            {print_id: stored.to_bytes() for print_id, stored in enumerate(self.change.prints, first)},
            {stamp: added.to_bytes()} if len(added) else {},
            {store.sequence + 1: list(self.change.events)} if self.change.events else {},
        )
        removed = [*self.removed.ids.tolist(), *self._cards_to_erase(segment)]
        store.append(segment, contents, removed, self.change.marks, stamp)
        return added, list(contents.cards)

    def _cards_to_erase(self, segment: Segment) -> Iterator[int]:
        """A card may stay behind its successor in one file if it tells nothing more: they will be erased together."""
        for owner, entry in self.entries.items():
            old, new = self.before[owner], self.after.get(owner)
            if not new or segment_of(entry) != segment.number or (old.name, old.details) != (new.name, new.details):
                yield entry


def _owners(store: Store, change: Change) -> Iterator[int]:
    """Of the prints that a change names for removal, damaged or not."""
    named = [print_id for print_id in map(int, change.removed) if print_id not in store.unerased]
    for number in set(map(segment_of, named)):
        holdings = store.segments[number].holdings()
        yield from holdings["owner"][np.isin(holdings["id"], named)].tolist()


def _require_own_names(after: dict[int, Person], before: dict[int, Person], roster: Roster) -> None:
    names = {person.name for person in after.values()}
    holders = (roster.named(name) for name in names)
    if len(names) < len(after) or any(holder and holder.id not in before for holder in holders):
        raise ExistsError("Somebody else has that name.", reason="name_taken")
