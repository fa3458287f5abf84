"""A door's gallery, and its place in the feed. One thread at a time uses it."""

import logging
import time
from collections.abc import Collection, Sequence

import msgpack
import numpy as np

from edged.api.errors import ExistsError, StorageError
from edged.api.fleet import MARK
from edged.fleet import postings, records
from edged.fleet.calls import Serial
from edged.fleet.charter import Charter
from edged.fleet.documents import Document
from edged.fleet.holdings import HASH_BYTES, Holdings
from edged.fleet.reader import Posting
from edged.fleet.records import Record
from edged.fleet.sealing import ForgedError
from edged.fleet.ticket import Ticket
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.gallery.stored import Stored
from edged.index.columns import Columns

RETRY_SECONDS = 60.0
"""Before a door that could not store somebody asks for them again."""

log = logging.getLogger("edged.fleet")


class Place(Document):
    """Committed with the people whom it accounts for."""

    root: bytes
    feed: str
    charter: Charter
    keys: tuple[bytes, ...] = ()
    serial: Serial = Serial()
    edition: str = ""
    position: int = 0


def place_in(gallery: Gallery, ticket: Ticket) -> Place | None:
    """None unless the gallery is a door's of this fleet."""
    try:
        place = Place.unpacked(gallery.mark(MARK) or b"")
    except ValueError:
        return None
    return place if place.root == ticket.root else None


class Replica:
    def __init__(self, gallery: Gallery, ticket: Ticket) -> None:
        self._gallery = gallery
        self._failure: tuple[float, str] | None = None
        self.holdings = Holdings()
        """Read it in a transaction: people whose date of erasure has come leave it in another thread."""
        fresh = Place(root=ticket.root, feed=ticket.feed, charter=ticket.charter)
        place = place_in(gallery, ticket) or fresh
        self.place = place if place.feed == ticket.feed else fresh.but(charter=place.charter)
        self.learn(ticket.charter)
        with gallery.transaction():
            for person in gallery.people():
                self.holdings.set(person.id, records.version_of(person))
            gallery.listeners.append(self._note)

    def close(self) -> None:
        with self._gallery.transaction():
            self._gallery.listeners.remove(self._note)

    def _note(self, _: int, change: Change) -> None:
        for person_id, person in records.touched(change, self._gallery).items():
            self.holdings.set(person_id, records.version_of(person))

    def disown_damaged(self) -> None:
        """Whoever has a quarantined print counts as outdated, so the head sends them again."""
        if damaged := list(self._gallery.damaged):
            for part in self._gallery.snapshot.parts:
                for owner in part.owners[np.isin(part.ids, damaged)].tolist():
                    self.holdings.set(owner, bytes(HASH_BYTES))

    @property
    def problem(self) -> str | None:
        failure = self._failure
        return failure[1] if failure and time.monotonic() - failure[0] < RETRY_SECONDS else None

    def learn(self, charter: Charter) -> bool:
        """Whether it is that of a new head. Nothing that an earlier one signs counts from then on."""
        place = self.place
        if is_new := charter.supersedes(place.charter, place.root):
            log.warning("The fleet has a new head.")
            self.move(Place(root=place.root, feed=place.feed, charter=charter))
        return is_new

    def move(self, place: Place, gone: Collection[int] = ()) -> None:
        if place != self.place or gone:
            with self._gallery.transaction() as transaction:
                transaction.commit(Change(gone=list(gone), marks={MARK: place.packed()}))
            self.place = place

    def take(self, edition: str, read: Sequence[Posting], excused: int) -> bool:
        """Applies postings as one change, and returns whether it got through them all.

        It stops at one that it cannot open, for which the head may have a new key or charter. Up to the position
        `excused` the head has been asked, so such a posting is skipped.
        """
        place = self.place
        keys = {postings.key_name(key): key for key in place.keys}
        number, voucher, position = place.serial.number, place.serial.voucher, place.position
        bodies: dict[int, tuple[bytes | None, bytes | None]] = {}
        through = True
        for label, whole, end in read:
            if label and label.feed == place.feed and label.serial > number:
                try:
                    voucher, body = msgpack.unpackb(postings.opened(label, whole, keys, place.charter.signing))
                    number, bodies[label.person] = label.serial, (label.version, body)
                except ForgedError:
                    if not (through := end <= excused):
                        break
            position = end
            place = place if place.edition == edition else place.but(edition=edition)
        changed = {person: body for person, (version, body) in bodies.items() if version != self.holdings.get(person)}
        self._apply(changed, place.but(serial=Serial(number=number, voucher=voucher), position=position))
        return through

    def _apply(self, changed: dict[int, bytes | None], place: Place) -> None:
        gallery = self._gallery
        if not changed:
            return self.move(place)
        while True:
            basis = gallery.snapshot.basis
            arrivals = [records.unpacked(body, basis) for body in changed.values() if body]
            with gallery.transaction():
                if gallery.snapshot.basis is basis:  # or else re-indexing in the background has just ended
                    return self._commit(arrivals, changed.keys(), place)

    def _commit(self, arrivals: list[Record], touched: Collection[int], place: Place) -> None:
        try:
            with self._gallery.transaction() as transaction:
                transaction.commit(self._change(arrivals, touched, place))
            self.place = place
        except (StorageError, ExistsError) as error:
            # A full disk must not keep a removal or a suspension out. Whoever has changed goes, until there is room.
            if not self.problem:
                log.error("The door cannot store the head's changes: %s", error.message)
            self._failure = time.monotonic(), error.message
            self.move(place, touched)

    def _change(self, arrivals: list[Record], touched: Collection[int], place: Place) -> Change:
        gallery = self._gallery
        # A name may come before the change that frees it. Its last holder goes, and returns with that change.
        named = {record.person.name: record for record in arrivals}
        staying = {record.person.id for record in named.values()}
        holders = {holder.id for name in named if (holder := gallery.named(name))}
        prints: list[Stored] = []
        rows = [Columns.zeros(0, gallery.snapshot.basis.cascade.stages)]
        removed: list[int] = []
        for person, theirs, columns, damaged in named.values():
            if self.holdings.get(person.id):
                own, own_rows = gallery.prints_of(person.id)
                if own == theirs and not gallery.quarantined:
                    continue
                kept = own_rows.ids[[layout in damaged for layout in records.layouts(own_rows)]].tolist()
                removed += [each for each in gallery.snapshot.holdings([person.id])[person.id] if each not in kept]
            prints += theirs
            rows.append(columns)
        return Change(
            people=[record.person for record in named.values()],
            gone=list({*touched, *holders} - staying),
            prints=prints,
            columns=Columns.joined(rows),
            removed=removed,
            copied=True,
            marks={MARK: place.packed()},
        )
