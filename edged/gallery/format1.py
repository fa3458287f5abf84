"""All that is known of format 1, which edged 0.1.0 wrote: how to read it, and how to make format 2 of it.

It has the same root file and segments. A value is the CRC-32 of its bytes, then the bytes, and a subject is only a
name on each print.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import lmdb
import msgpack
import numpy as np

from edged.api.errors import StorageError
from edged.core.arrays import digest, read_arrays
from edged.core.progress import Progress, quietly
from edged.gallery import cards, files, locks, store
from edged.gallery.person import Person, new_id
from edged.gallery.root import Root, values
from edged.gallery.sealing import Keyring
from edged.gallery.segment import by_segment
from edged.gallery.stored import Stored
from edged.gallery.tables import HOLDING, SERIAL_BITS, Contents, key_of

PEOPLE_AT_ONCE = 512
EXTRACTOR = "0.1.0"
MODEL = "5f79f5662164"
"""What 0.1.0's model is called now that a name is a digest of arrays."""
SHIPPED = {"classifier": "80143c0e11a4", "cascade": "3a46bec46574"}
"""The digests of 0.1.0's own. Its root does not reliably say whether they are the site's."""
_TABLES = (b"header", b"prints", b"names", b"removed")


def holds(folder: Path) -> bool:
    try:
        return values(folder / files.ROOT, b"format") == [b"1"] and not (folder / files.RESTORED).exists()
    except StorageError:
        return False


class Old:
    """A gallery of format 1. Its subjects get their ids here."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        root = _unsealed(values(folder / files.ROOT, b"root")[0])
        if root is None:
            raise files.damaged(folder / files.ROOT, "its contents were changed")
        self.root: dict[str, Any] = root
        self.prints: dict[str, list[int]] = defaultdict(list)
        """The ids of each subject's."""
        removed: set[int] = set()
        names: dict[int, str] = {}
        for number in range(root["segments"]):
            self._read_segment(number, names, removed)
        for print_id in sorted(names.keys() - removed):
            self.prints[names[print_id]].append(print_id)

    def people(self) -> Iterator[tuple[Person, list[Stored | None]]]:
        """In order of enrolment. A damaged print is None."""
        everybody = list(self.prints)
        for start in range(0, len(everybody), PEOPLE_AT_ONCE):
            names = everybody[start : start + PEOPLE_AT_ONCE]
            found: dict[int, Any] = {}
            for number, ids in by_segment(print_id for name in names for print_id in self.prints[name]).items():
                with self._tables(number) as (reading, tables):
                    found |= {print_id: _print(reading, tables[b"prints"], print_id) for print_id in ids}
            for name in names:
                person = Person(new_id(), name)
                yield person, [_stored(person, found[print_id]) for print_id in self.prints[name]]

    def _read_segment(self, number: int, names: dict[int, str], removed: set[int]) -> None:
        """The table of names has no checksums, so a print's own word counts for more."""
        path = files.segment_path(self._folder, number)
        with files.storage_errors(path), locks.at_rest(self._folder):
            for fault in files.page_faults(path):
                raise files.damaged(path, fault)
        with self._tables(number) as (reading, tables):
            header = _unsealed(reading.get(b"header", db=tables[b"header"]))
            listed = {int.from_bytes(key[-8:], "big"): key[:-9] for key, _ in reading.cursor(tables[b"names"])}
            if header is None or len(listed) != header["prints"]:
                raise files.damaged(path, "its names and its prints differ")
            for print_id, name in listed.items():
                fields = _print(reading, tables[b"prints"], print_id)
                names[print_id] = fields[0] if fields else name.decode(errors="replace")
            for key, value in reading.cursor(tables[b"removed"]):
                if value != zlib.crc32(key).to_bytes(4, "little") + key:
                    raise files.damaged(path, "a removal fails its checksum")
                removed.add(int.from_bytes(key, "big"))

    @contextmanager
    def _tables(self, number: int) -> "Iterator[tuple[lmdb.Transaction[bytes], dict[bytes, lmdb._Database]]]":
        path = files.segment_path(self._folder, number)
        with (
            files.storage_errors(path),
            locks.at_rest(self._folder),
            files.open_database(path, readonly=True) as database,
        ):
            tables = {name: database.open_db(name, create=False) for name in _TABLES}
            with database.begin() as reading:
                yield reading, tables


def convert(folder: Path, destination: Path, keyring: Keyring, progress: Progress = quietly) -> None:
    """Writes a gallery of format 2 with no columns yet. Opening it works them out."""
    old = Old(folder)
    own = {part: digest(read_arrays(old.root[part])) != shipped for part, shipped in SHIPPED.items()}
    root = Root(
        keyring,
        model=MODEL if own["cascade"] else "",
        classifier=old.root["classifier"],
        cascade=old.root["cascade"],
        site_classifier=own["classifier"],
        site_cascade=own["cascade"],
    )
    root.write(destination)
    with closing(store.Store(destination, root)) as new:
        batch: list[tuple[Person, list[Stored | None]]] = []
        count = size = 0
        for person, prints in progress(old.people(), len(old.prints), "Converting"):
            if batch and (count + len(prints) > store.SEGMENT_PRINTS or size >= store.SEGMENT_BYTES):
                _add_segment(new, batch)
                batch, count, size = [], 0, 0
            batch.append((person, prints))
            count += len(prints)
            size += sum(len(stored.record) for stored in prints if stored)
        if batch:
            _add_segment(new, batch)


def _add_segment(new: store.Store, batch: list[tuple[Person, list[Stored | None]]]) -> None:
    first = len(new.segments) << SERIAL_BITS
    held = list(enumerate(((person.id, stored) for person, prints in batch for stored in prints), first))
    holdings = [(print_id, owner, stored.finger if stored else 0) for print_id, (owner, stored) in held]
    contents = Contents(
        [cards.card_of(person, entry) for entry, (person, _) in enumerate(batch, first + len(held))],
        np.array(holdings, HOLDING),
        {print_id: stored.to_bytes() for print_id, (_, stored) in held if stored},
    )
    new.add_segment(EXTRACTOR, contents)
    new.fetch(print_id for print_id, (_, stored) in held if not stored)


def _stored(person: Person, fields: list[Any] | None) -> Stored | None:
    return Stored(person.id, *fields[1:])._replace(extractor=EXTRACTOR) if fields else None


def _print(reading: "lmdb.Transaction[bytes]", table: "lmdb._Database", print_id: int) -> Any:
    """Subject, finger, group, quality, digest and record."""
    return _unsealed(b"".join(reading.get(key_of(print_id) + piece, b"", db=table) for piece in (b"\0", b"\1")))


def _unsealed(stored: bytes | None) -> Any:
    if not stored or len(stored) <= 4 or zlib.crc32(stored[4:]) != int.from_bytes(stored[:4], "little"):
        return None
    return msgpack.unpackb(stored[4:])
