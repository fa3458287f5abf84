"""Reads format 2, which edged 0.2 wrote.

Every value is encrypted for its place. A root file holds the key, and each segment file holds lists of cards (records),
of holdings (whose each print is) and of columns, in blocks of 64 rows. Its header counts them, and names what its
changes removed from any segment.
"""

import io
import json
import math
import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

from edged.api.errors import StorageError
from edged.core.cipher import decrypt
from edged.extraction.model import Model
from edged.gallery.legacy import old
from edged.gallery.legacy.old import OldPrint, key_of
from edged.gallery.record import Record
from edged.gallery.stamps import stamp_of
from edged.gallery.store.keyring import Keyring
from edged.gallery.store.prints import HOLDING
from edged.gallery.store.schema import Fitted, State
from edged.index.columns import Basis

SPARE_ROOT = f"{old.SEGMENTS}/root.spare"
QUARANTINE = f"{old.SEGMENTS}/quarantine"
"""A backup has this file if it lacks a print."""
VERSIONS = f"{old.SEGMENTS}/witness"
"""For each segment, 64 bytes: a version that it is known to have reached."""
BLOCK_ROWS = 64
_TWICE = (b"ledger", b"spare")
_TRAILER = struct.Struct("<qqd")
"""The end of a card: its own id, the subject's id, and the time of erasure."""


def read_root(folder: Path, key: Path | None) -> tuple[Keyring, dict[str, Any]]:
    """From the later of its two copies."""
    found: list[tuple[Keyring, dict[str, Any]]] = []
    refusals = []
    for path in (folder / old.ROOT, folder / SPARE_ROOT):
        try:
            found.append(_root(path, key, folder))
        except StorageError as error:
            refusals.append(error)
    if not found:
        raise min(refusals, key=lambda error: error.reason == "damaged")
    return sorted(found, key=lambda root: root[1]["segments"])[-1]


class Format2:
    def __init__(self, folder: Path, key: Path | None) -> None:
        self._folder = folder
        self.keyring, root = read_root(folder, key)
        self.events: dict[int, bytes] = {}
        self._headers = [self._header(number) for number in range(root["segments"])]
        if self._known_version(root["segments"]) > 1:
            raise old.damaged(folder / old.ROOT, "it is older than the segments")
        self._removed = {entry for header in self._headers for entry in header["removed"]}
        unchanged: dict[str, Any] = {"sequence": 0, "marks": {}}
        latest = max([unchanged, *self._headers], key=lambda header: int(header["sequence"]))
        sequence = max(root["sequence"], latest["sequence"])
        model = Model.default()
        self.state = State(
            sequence=sequence,
            marks=latest["marks"],
            stamp=stamp_of(Basis.of(model, root["classifier"], root["cascade"])) if root["model"] == model.name else "",
            histories_since=sequence,
            lacks_journal=sequence > 0,
            **{name: root[name] for name in ("epoch", "model", "site_classifier", "site_cascade")},
        )
        self.fitted = {Fitted.CLASSIFIER: root["classifier"], Fitted.CASCADE: root["cascade"]}
        self.print_count = sum(header["prints"] for header in self._headers)

    def records(self) -> Iterator[Record]:
        for number, header in enumerate(self._headers):
            with self._segment(number) as file:
                cards = msgpack.Unpacker(io.BytesIO(self._required(file, number, b"cards", header["cards"])))
            last = {_TRAILER.unpack(card[-_TRAILER.size :])[1]: card for card in cards}
            yield from (record for entry, record in map(_parsed, last.values()) if entry not in self._removed)

    def prints(self) -> Iterator[OldPrint]:
        for number, header in enumerate(self._headers):
            with self._segment(number) as file:
                count = header["prints"]
                holdings = np.frombuffer(self._required(file, number, b"holdings", count), HOLDING)
                rows = self._series(file, header, self.state.stamp.encode(), count, (b"columns",)) or b""
                size = len(rows) // max(count, 1)
                for row, (print_id, subject, finger) in enumerate(holdings.tolist()):
                    if print_id not in self._removed:
                        key = key_of(print_id)
                        pieces = b"".join(file.get(key + bytes([piece]), b"prints") for piece in range(4))
                        packed = decrypt(self.keyring.secret, pieces, b"prints" + key)
                        digest = msgpack.unpackb(packed)[4] if packed else ""
                        yield OldPrint(subject, finger, digest, packed, rows[row * size : (row + 1) * size] or None)

    def _segment(self, number: int) -> AbstractContextManager[old.File]:
        return old.opened(old.segment_path(self._folder, number), b"prints", b"columns", b"changes", *_TWICE)

    def _header(self, number: int) -> dict[str, Any]:
        """Also takes the events that the segment holds."""
        path, secret = old.segment_path(self._folder, number), self.keyring.secret
        old.require_sound(path)
        with self._segment(number) as file:
            copies = [decrypt(secret, file.get(b"header", table), b"header" + key_of(number)) for table in _TWICE]
            for key, value in file.items(b"changes"):
                if events := decrypt(secret, value, b"changes" + key):
                    self.events[int.from_bytes(key)] = events
        if not any(copies):
            raise old.damaged(path, "its header cannot be read")
        header: dict[str, Any] = max((msgpack.unpackb(copy) for copy in copies if copy), key=lambda one: one["version"])
        if header["version"] < self._known_version(number):
            raise old.damaged(path, "it has lost a change that was stored")
        return header

    def _known_version(self, number: int) -> int:
        with suppress(FileNotFoundError):
            slot = (self._folder / VERSIONS).read_bytes()[number * 64 : (number + 1) * 64]
            return int.from_bytes(decrypt(self.keyring.secret, slot, b"witness %d" % number) or b"", "little")
        return 0

    def _required(self, file: old.File, number: int, name: bytes, rows: int) -> bytes:
        found = self._series(file, self._headers[number], name, rows, _TWICE)
        if found is None:
            raise old.damaged(old.segment_path(self._folder, number), "a list of its people or prints cannot be read")
        return found

    def _series(
        self, file: old.File, header: dict[str, Any], name: bytes, rows: int, tables: tuple[bytes, ...]
    ) -> bytes | None:
        """A list's blocks, each from the first of the tables that has it whole."""
        blocks = []
        for number, start in enumerate(range(0, rows, BLOCK_ROWS)):
            place = header["edition"] + name + key_of(min(start + BLOCK_ROWS, rows))
            copies = (decrypt(self.keyring.secret, file.get(name + key_of(number), table), place) for table in tables)
            if (block := next(filter(None, copies), None)) is None:
                return None
            blocks.append(block)
        return b"".join(blocks)


def _root(path: Path, key: Path | None, folder: Path) -> tuple[Keyring, dict[str, Any]]:
    old.require_sound(path)
    with old.opened(path) as file:
        slots, encrypted = file.get(b"keys"), file.get(b"root")
    with suppress(ValueError, TypeError, AttributeError):
        keyring = Keyring.unlock(msgpack.unpackb(slots), key, folder)
        if fields := decrypt(keyring.secret, encrypted, b"root" + slots):
            return keyring, msgpack.unpackb(fields)
    raise old.damaged(path, "its contents were changed")


def _parsed(card: bytes) -> tuple[int, Record]:
    """A card's own id, and the record on it."""
    name, groups, _, fields = card[: -_TRAILER.size].split(b"\0", 3)
    entry, subject, erase_at = _TRAILER.unpack(card[-_TRAILER.size :])
    names = ("details", "valid_from", "valid_until", "enrolled_at", "changed_at", "suspended", "distinct", "sequence")
    stated = dict(zip(names, msgpack.unpackb(fields, use_list=False), strict=True))
    stated["erase_at"] = None if erase_at == math.inf else erase_at
    return entry, Record(subject, name.decode(errors="surrogatepass"), tuple(json.loads(groups)), **stated)
