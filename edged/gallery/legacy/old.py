"""What a gallery of an earlier format is read into, and the LMDB files that both formats are made of."""

import fcntl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

import lmdb

from edged.api.errors import StorageError
from edged.gallery import files, projections
from edged.gallery.record import Record
from edged.gallery.store.keyring import Keyring
from edged.gallery.store.schema import Fitted, State

ROOT = files.PROJECTIONS
SEGMENTS = "segments"
WRITING = "writing"


class OldPrint(NamedTuple):
    subject: int
    finger: int
    digest: str = ""
    packed: bytes | None = None
    """As `Stored.to_bytes` gives it, or None if the print is damaged."""
    columns: bytes | None = None


class OldGallery(Protocol):
    keyring: Keyring
    state: State
    """Without its counts."""
    fitted: dict[Fitted, bytes]
    events: dict[int, bytes]
    """By sequence, in msgpack."""
    print_count: int

    def records(self) -> Iterator[Record]: ...

    def prints(self) -> Iterator[OldPrint]: ...


def damaged(path: Path, fault: str) -> StorageError:
    advice = "Run `edged check --repair` with the release that wrote it, or restore a backup."
    return StorageError(f"{path} is damaged: {fault}. {advice}", reason="damaged")


def segment_path(folder: Path, number: int) -> Path:
    return folder / SEGMENTS / f"{number:06}.mdb"


def key_of(number: int) -> bytes:
    return number.to_bytes(8)


def require_sound(path: Path) -> None:
    if not projections.is_sound(path):
        raise damaged(path, "its pages are out of order" if path.exists() else "the file is missing")


class File:
    """An LMDB file that has passed `require_sound`."""

    def __init__(self, environment: lmdb.Environment, tables: tuple[bytes, ...]) -> None:
        self._tables = {name: environment.open_db(name, create=False) for name in tables}
        self._reading = environment.begin()

    def get(self, key: bytes, table: bytes = b"") -> bytes:
        return bytes(self._reading.get(key, b"", db=self._tables.get(table)))

    def items(self, table: bytes) -> list[tuple[bytes, bytes]]:
        return list(self._reading.cursor(self._tables[table]))


@contextmanager
def opened(path: Path, *tables: bytes) -> Iterator[File]:
    try:
        with closing(projections.open_file(path, readonly=True)) as environment:
            yield File(environment, tables)
    except lmdb.Error as error:
        raise damaged(path, str(error)) from error


@contextmanager
def at_rest(folder: Path) -> Iterator[None]:
    """Keeps a daemon of an earlier release from changing the files. A backup has no such lock, nor any writer."""
    if not (folder / WRITING).exists():
        yield
        return
    with (folder / WRITING).open("rb", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield
