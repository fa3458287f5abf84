"""Who is in a gallery or a backup of either format, for comparing it with another."""

from pathlib import Path

import numpy as np

from edged.gallery import cards, format1
from edged.gallery.history_file import HistoryFile
from edged.gallery.person import Person
from edged.gallery.reader import Reader, everybody
from edged.gallery.stored import Stored


class Roll:
    """Records are kept as their cards, so that a million can be compared without being parsed."""

    def __init__(self, folder: Path, key: Path | None) -> None:
        self.has_ids = not format1.holds(folder)
        self.cards: dict[int, bytes] = {}
        self.epoch: object = object()
        self.history_file: HistoryFile | None = None
        self._prints: dict[int, list[Stored]] = {}
        if self.has_ids:
            self._reader = reader = Reader(folder, key)
            listing = reader.listing()
            self.cards = dict(zip(cards.trailers(listing.cards)["id"].tolist(), listing.cards, strict=True))
            self.epoch, self.history_file = reader.root.epoch, HistoryFile(folder, reader.seal)
            self._holdings = listing.holdings[np.argsort(listing.holdings["owner"], kind="stable")]
            self._owners = self._holdings["owner"].astype(np.int64)
        else:
            for person, prints, _ in everybody(folder)[1]:
                self.cards[person.id], self._prints[person.id] = cards.card_of(person, 0), prints

    @property
    def sequence(self) -> int:
        """Of the last change to anybody in it."""
        return max((cards.person_of(card).sequence for card in self.cards.values()), default=0)

    def person(self, subject: int) -> Person:
        return cards.person_of(self.cards[subject])

    def prints(self, subject: int) -> list[Stored]:
        """Those that can be read."""
        return list(self._reader.fetch(self._ids(subject)).values()) if self.has_ids else self._prints[subject]

    def print_count(self, subject: int) -> int:
        return len(self._ids(subject) if self.has_ids else self._prints[subject])

    def _ids(self, subject: int) -> list[int]:
        own = slice(self._owners.searchsorted(subject), self._owners.searchsorted(subject, "right"))
        return [int(print_id) for print_id in self._holdings["id"][own]]
