"""Reads a gallery's files without owning them, whether or not a daemon is changing them."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.api.errors import StorageError
from edged.extraction.model import Model
from edged.gallery import cards, files, format1, locks
from edged.gallery.history import hashed
from edged.gallery.indexing import stamp_of, without
from edged.gallery.person import Person
from edged.gallery.root import Root, require
from edged.gallery.sealing import Seal
from edged.gallery.segment import Segment, by_segment
from edged.gallery.stored import Stored, unpacked
from edged.gallery.tables import HOLDING
from edged.gallery.witness import Witness
from edged.index.columns import Basis, Columns

PEOPLE_AT_ONCE = 512


@dataclass(frozen=True)
class Listing:
    """Who is there, and whose each print is, as of one moment."""

    cards: list[bytes]
    holdings: NDArray[np.void]


class Reader:
    """Each segment is read whole as of one moment, but not all as of the same one."""

    def __init__(self, folder: Path, key: Path | None = None) -> None:
        self.folder = folder
        self._key = key
        self._sound: set[int] = set()
        with files.storage_errors(folder), locks.at_rest(folder):
            if format1.holds(folder):
                message = f"The gallery in {folder} has format 1. `edged info` or `edged serve` converts it."
                raise StorageError(message, reason="older_format")
            self.root = Root.read(folder, key)
        self.seal = Seal(self.root.keyring.secret)
        self.witness = Witness(folder, self.seal)

    @property
    def numbers(self) -> range:
        return range(self.root.segments)

    @contextmanager
    def segment(self, number: int, *, witnessed: bool = True) -> Iterator[Segment]:
        """The gallery's owner cannot write until this ends, so be brief."""
        with (
            files.storage_errors(files.segment_path(self.folder, number)),
            locks.at_rest(self.folder),
            closing(Segment(self.folder, number, self.seal, readonly=True, wary=number not in self._sound)) as segment,
        ):
            if not segment.isolated:
                self._sound.add(number)
            if witnessed:
                self.witness.require(number, segment.header.version, segment.path)
            yield segment

    def removed(self) -> frozenset[int]:
        removed: set[int] = set()
        for number in self.numbers:
            with self.segment(number) as segment:
                removed.update(segment.header.removed)
        return frozenset(removed)

    def listing(self) -> Listing:
        found, pieces = [], [np.empty(0, HOLDING)]
        self.removed()  # a first look walks the pages, which is too slow to keep the owner waiting for
        with files.storage_errors(self.folder), locks.at_rest(self.folder):
            self.root = Root.read(self.folder, self._key)
            removed = self.removed()
            for number in self.numbers:
                with self.segment(number) as segment:
                    found += cards.current(*segment.cards(), removed)[0]
                    pieces.append(segment.holdings())
        holdings = np.concatenate(pieces)
        return Listing(found, holdings[~np.isin(holdings["id"], np.fromiter(removed, np.int64))])

    def people(self, ids: Iterable[int]) -> dict[int, Person]:
        """Those of them who are there."""
        found = self.listing().cards
        rows = np.flatnonzero(np.isin(cards.trailers(found)["id"], np.fromiter(ids, np.int64)))
        return {person.id: person for person in (cards.person_of(found[row]) for row in rows)}

    def fetch(self, ids: Iterable[int]) -> dict[int, Stored]:
        """Without those that are erased or damaged."""
        found: dict[int, Stored] = {}
        for number, in_segment in by_segment(ids).items():
            if number in self.numbers:
                with self.segment(number) as segment:
                    found |= unpacked(segment.packed(in_segment)[0])
        return found

    def basis(self, model: Model) -> Basis:
        if self.root.model != model.name:
            raise self._not_indexed()
        return Basis.of(model, self.root.classifier, self.root.cascade)

    def columns(self, number: int, basis: Basis, removed: frozenset[int]) -> Columns:
        with self.segment(number) as segment:
            rows = segment.columns(stamp_of(basis))
        if rows is None:
            raise self._not_indexed()
        return without(Columns.from_bytes(rows, basis.cascade.stages), removed)

    def _not_indexed(self) -> StorageError:
        message = f"The gallery in {self.folder} must be re-indexed first. `edged info` or `edged serve` does it."
        return StorageError(message, reason="other_model")


class Whole(NamedTuple):
    person: Person
    prints: list[Stored]
    """Their descriptors may be another model's."""
    unreadable: int
    """How many more prints are damaged, or were erased while the gallery was being read."""


def everybody(folder: Path, key: Path | None = None) -> tuple[int, Iterator[Whole]]:
    """The number of people in a gallery or backup of either format, and each with their prints."""
    with files.storage_errors(folder):
        require(folder)
    if format1.holds(folder):
        old = format1.Old(folder)
        return len(old.prints), (_whole(_lasting(person, prints), prints) for person, prints in old.people())
    reader = Reader(folder, key)
    listing = reader.listing()
    return len(listing.cards), _with_prints(reader, listing)


def _lasting(person: Person, prints: list[Stored | None]) -> Person:
    """Format 1 has no ids. This one is the same at each reading, so that a second import knows the person."""
    first = next((stored.digest for stored in prints if stored), "")
    return replace(person, id=int.from_bytes(hashed(person.name, first)) >> 1 or 1, changed_at=person.enrolled_at)


def _with_prints(reader: Reader, listing: Listing) -> Iterator[Whole]:
    holdings = listing.holdings[np.argsort(listing.holdings["owner"], kind="stable")]
    owners = holdings["owner"].astype(np.int64)
    for start in range(0, len(listing.cards), PEOPLE_AT_ONCE):
        people = list(map(cards.person_of, listing.cards[start : start + PEOPLE_AT_ONCE]))
        own = [holdings["id"][owners.searchsorted(one.id) : owners.searchsorted(one.id, "right")] for one in people]
        found = reader.fetch(np.concatenate(own).tolist())
        for person, ids in zip(people, own, strict=True):
            yield _whole(person, [found.get(print_id) for print_id in ids.tolist()])


def _whole(person: Person, prints: list[Stored | None]) -> Whole:
    return Whole(person, [stored for stored in prints if stored], prints.count(None))
