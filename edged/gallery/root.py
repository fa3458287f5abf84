"""gallery.mdb: the format's version, the number of segments, and what the prints are indexed with."""

import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

import msgpack

from edged.api.errors import NotFoundError, StorageError
from edged.gallery import files

FORMAT = 1


@dataclass(frozen=True)
class Root:
    segments: int
    model: str
    classifier: bytes
    cascade: bytes
    site_classifier: bool = False
    """Whether the classifier was installed here, and so outlives a change of model."""

    @classmethod
    def read(cls, folder: Path) -> "Root":
        path = folder / files.ROOT
        with files.storage_errors(path):
            require(folder)
            if (folder / files.RESTORED).exists():
                message = f"A restore into {folder} was interrupted. `edged info` or `edged serve` will finish it."
                raise StorageError(message, reason="restoring")
            with files.open_database(path, readonly=True) as database, database.begin() as transaction:
                _check_format(transaction.get(b"format", b""), path)
                return cls(**msgpack.unpackb(files.unsealed(transaction.get(b"root"), path)))

    def write(self, folder: Path) -> None:
        path = folder / files.ROOT
        with files.storage_errors(path), files.draft_of(path) as draft:
            with files.open_database(draft, new=True) as database, database.begin(write=True) as transaction:
                transaction.put(b"format", str(FORMAT).encode())
                transaction.put(b"root", files.sealed(msgpack.packb(asdict(self))))
            with files.writing(folder):
                files.publish(draft, path)


def exists(folder: Path) -> bool:
    """Whether there is a gallery, or what is left of one."""
    marks = (folder / files.ROOT, folder / files.RESTORED)
    return any(mark.exists() for mark in marks) or any((folder / files.SEGMENTS).glob("*.mdb"))


def require(folder: Path) -> None:
    if not exists(folder):
        raise NotFoundError(f"There is no gallery in {folder}.", reason="no_gallery")


def finish_restore(folder: Path) -> None:
    """Moves a complete restored copy into place. Every step may be repeated after a crash."""
    restored = folder / files.RESTORED
    if not restored.exists():
        return
    with files.writing(folder):
        for name in (files.SEGMENTS, files.ROOT):
            if (restored / name).exists():
                if (folder / name).is_dir():
                    shutil.rmtree(folder / name)
                files.publish(restored / name, folder / name)
        restored.rmdir()


def _check_format(stated: bytes, path: Path) -> None:
    if not stated.isdigit():
        raise files.damaged(path, "it states no format")
    if int(stated) > FORMAT:
        message = f"{path} has format {int(stated)}, and this edged reads format {FORMAT}. Upgrade edged."
        raise StorageError(message, reason="newer_format")
