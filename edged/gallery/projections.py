"""gallery.mdb: what a search holds in memory, kept in LMDB so that a start need not gather it from SQLite.

It has the columns in blocks, and the classifier with its PNN prototypes. Each value is encrypted under a key that
SQLite has, and that changes with the value. So an outdated or damaged value does not open, and is made again.
The file is used only as a gallery opens and closes.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import lmdb
import lmdb.verify

from edged.core.cipher import decrypt, encrypt
from edged.gallery import files

FORMAT_KEY = b"format"
"""Releases of earlier formats look for it in this file, and then refuse the gallery as a newer one."""
IN_USE = f"{files.PROJECTIONS}.in-use"
"""Stands beside the file while it is open. If it is there at a start, LMDB may be what crashed."""
SPARE_BYTES = 2**26
"""The address space for the file beyond what it already has. It is raised as the file grows."""

log = logging.getLogger("edged.gallery")


class Projections:
    def __init__(self, path: Path, environment: lmdb.Environment | None) -> None:
        self._path = path
        self._environment = environment

    def get(self, name: str, key: bytes, purpose: str, make: Callable[[], bytes]) -> bytes:
        """The stored value if it opens, or else what `make` gives, which is stored if there is room."""
        if not self._environment:
            return make()
        with suppress(lmdb.Error), self._environment.begin(buffers=True) as reading:
            if (value := decrypt(key, reading.get(name.encode()), f"{name} {purpose}".encode())) is not None:
                return value
        value = make()
        try:
            self._environment.set_mapsize(self._path.stat().st_size + SPARE_BYTES)
            with self._environment.begin(write=True) as writing:
                writing.put(name.encode(), encrypt(key, value, f"{name} {purpose}".encode()))
        except lmdb.Error as error:
            log.warning("%s cannot be written, so the next start will be slower: %s.", self._path, error)
            self._environment = None
        return value


@contextmanager
def opened(folder: Path) -> Iterator[Projections]:
    """For the folder's owner. No fault of the file keeps a gallery from opening."""
    path, in_use = folder / files.PROJECTIONS, folder / IN_USE
    environment = None
    with suppress(OSError, lmdb.Error):
        if in_use.exists() or not is_sound(path):
            log.warning("%s was damaged or missing, and is built again.", path)
            begin_again(folder)
        in_use.touch(0o600)
        environment = open_file(path)
    try:
        yield Projections(path, environment)
    finally:
        if environment:
            environment.close()
        with suppress(OSError):
            in_use.unlink()


def begin_again(folder: Path) -> None:
    path = folder / files.PROJECTIONS
    with files.draft_of(path) as draft:
        with closing(open_file(draft)) as environment, environment.begin(write=True) as writing:
            writing.put(FORMAT_KEY, b"%d" % files.FORMAT)
        draft.replace(path)


def is_sound(path: Path) -> bool:
    """Walks the pages without LMDB, which trusts them and would crash."""
    with suppress(OSError, lmdb.verify.VerifyError):
        return path.is_file() and not lmdb.verify.verify(str(path), subdir=False)  # type: ignore[no-untyped-call]
    return False


def open_file(path: Path, *, readonly: bool = False) -> lmdb.Environment:
    """LMDB's own locking is off. Its lock file is a bus error on a full disk, and does not survive a fork."""
    size = (path.stat().st_size if path.exists() else 0) + SPARE_BYTES
    options = {"subdir": False, "lock": False, "sync": False, "readonly": readonly}
    return lmdb.open(str(path), map_size=size, max_dbs=8, mode=0o600, lib_version=0, **options)
