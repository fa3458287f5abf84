"""Reads format 1, which edged 0.1.0 wrote.

A value is the CRC-32 of its bytes, then the bytes. A subject is only a name on each print.
"""

import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgpack

from edged.core.arrays import digest, read_arrays
from edged.gallery.history import hashed
from edged.gallery.legacy import old
from edged.gallery.legacy.old import OldPrint, key_of
from edged.gallery.record import Record
from edged.gallery.store.keyring import Keyring
from edged.gallery.store.schema import Fitted, State
from edged.gallery.stored_print import StoredPrint

EXTRACTOR = "0.1.0"
MODEL = "5f79f5662164"
"""What 0.1.0's model is called now that a name is a digest of arrays."""
SHIPPED = {"classifier": "80143c0e11a4", "cascade": "3a46bec46574"}
"""The digests of 0.1.0's own. Its root does not reliably say whether they are the site's."""
_TABLES = (b"header", b"prints", b"names", b"removed")


class Format1:
    def __init__(self, folder: Path) -> None:
        with old.opened(folder / old.ROOT) as file:
            root = _checked(file.get(b"root"))
        if root is None:
            raise old.damaged(folder / old.ROOT, "its contents were changed")
        own = {part: digest(read_arrays(root[part])) != shipped for part, shipped in SHIPPED.items()}
        self.keyring = Keyring.new(None)
        self.state = State(
            model=MODEL if own["cascade"] else "", site_classifier=own["classifier"], site_cascade=own["cascade"]
        )
        self.fitted = {Fitted.CLASSIFIER: root["classifier"], Fitted.CASCADE: root["cascade"]}
        self.events: dict[int, bytes] = {}
        self._removed: set[int] = set()
        self._segments = {
            path: self._listed(path) for path in (old.segment_path(folder, n) for n in range(root["segments"]))
        }
        self._segments = {
            path: {each: listed[each] for each in sorted(listed.keys() - self._removed)}
            for path, listed in self._segments.items()
        }
        first_digests: dict[str, str] = {}
        for listed in self._segments.values():
            for name, print_digest in listed.values():
                first_digests[name] = first_digests.get(name) or print_digest
        # A subject gets the same id at each reading, so that a second import knows them.
        self._ids = {name: int.from_bytes(hashed(name, first)) >> 1 or 1 for name, first in first_digests.items()}
        self.print_count = sum(map(len, self._segments.values()))

    def records(self) -> Iterator[Record]:
        now = time.time()
        return (Record(subject, name, enrolled_at=now, changed_at=now) for name, subject in self._ids.items())

    def prints(self) -> Iterator[OldPrint]:
        for path, listed in self._segments.items():
            with old.opened(path, *_TABLES) as file:
                for print_id, (name, _) in listed.items():
                    if fields := _print(file, print_id):
                        stored = StoredPrint(self._ids[name], *fields[1:])._replace(extractor=EXTRACTOR)
                        yield OldPrint(stored.owner, stored.finger, stored.digest, stored.to_bytes())
                    else:
                        yield OldPrint(self._ids[name], 0)

    def _listed(self, path: Path) -> dict[int, tuple[str, str]]:
        """Each print's name and digest. The table of names has no checksums, so a print's own word counts for more."""
        old.require_sound(path)
        with old.opened(path, *_TABLES) as file:
            header = _checked(file.get(b"header", b"header"))
            names = {int.from_bytes(key[-8:]): key[:-9] for key, _ in file.items(b"names")}
            if header is None or len(names) != header["prints"]:
                raise old.damaged(path, "its names and its prints differ")
            for key, value in file.items(b"removed"):
                if value != zlib.crc32(key).to_bytes(4, "little") + key:
                    raise old.damaged(path, "a removal fails its checksum")
                self._removed.add(int.from_bytes(key))
            return {
                each: (fields[0], fields[4]) if (fields := _print(file, each)) else (name.decode(errors="replace"), "")
                for each, name in names.items()
            }


def _print(file: old.File, print_id: int) -> Any:
    """Subject, finger, group, quality, digest and record."""
    return _checked(b"".join(file.get(key_of(print_id) + piece, b"prints") for piece in (b"\0", b"\1")))


def _checked(stored: bytes) -> Any:
    if len(stored) <= 4 or zlib.crc32(stored[4:]) != int.from_bytes(stored[:4], "little"):
        return None
    return msgpack.unpackb(stored[4:])
