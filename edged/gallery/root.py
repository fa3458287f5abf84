"""gallery.mdb: the format's version, the key, the number of segments, and what the prints are indexed with."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path

import msgpack

from edged.api.durable import publish
from edged.api.errors import NotFoundError, StorageError
from edged.api.fleet import WAY_BACK, door_folder, head_folder, is_bound
from edged.gallery import files, locks
from edged.gallery.sealing import KEY_BYTES, Keyring, Seal
from edged.gallery.witness import Witness

FORMAT = 2


def new_epoch() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True)
class Root:
    keyring: Keyring
    segments: int = 0
    epoch: str = field(default_factory=new_epoch)
    sequence: int = 0
    """Changes are numbered from above this, and above those in the segments."""
    model: str = ""
    """The name of the model that the classifier and cascade were last used with."""
    classifier: bytes = b""
    cascade: bytes = b""
    site_classifier: bool = False
    site_cascade: bool = False
    """Whether each was installed here. If not, it follows what edged ships."""

    @classmethod
    def read(cls, folder: Path, key: Path | None) -> "Root":
        """From the spare, if the root itself is damaged."""
        with files.storage_errors(folder):
            require(folder)
            if (folder / files.RESTORED).exists():
                message = f"The gallery in {folder} was being replaced. `edged info` or `edged serve` will finish that."
                raise StorageError(message, reason="restoring")
        try:
            return cls.read_file(folder / files.ROOT, key, folder)
        except StorageError as error:
            if error.reason == "newer_format" or not (folder / files.SPARE_ROOT).exists():
                raise
            try:
                return cls.read_file(folder / files.SPARE_ROOT, key, folder)
            except StorageError as second:
                raise (error if second.reason == "damaged" else second) from None

    @classmethod
    def read_file(cls, path: Path, key: Path | None, folder: Path) -> "Root":
        stated, slots, sealed = values(path, b"format", b"keys", b"root")
        if stated.isdigit() and int(stated) > FORMAT:
            message = f"{path} has format {int(stated)}, and this edged reads format {FORMAT}. Upgrade edged."
            raise StorageError(message, reason="newer_format")
        if stated != b"%d" % FORMAT:
            raise files.damaged(path, "it states no format")
        keyring = Keyring.unlock(_slots(slots, path), key, folder)
        fields = Seal(keyring.secret).open(sealed, b"root" + slots)
        if fields is None:
            raise files.damaged(path, "its contents were changed")
        root = cls(keyring, **msgpack.unpackb(fields))
        # A segment is counted while it is still empty, at version 1.
        if (Witness(folder, Seal(keyring.secret)).version(root.segments) or 0) > 1:
            raise files.damaged(path, "it is older than the segments")
        return root

    def write(self, folder: Path) -> None:
        """The spare comes first, so that it is never behind. Either holds the only copies of the gallery's key."""
        slots = msgpack.packb(self.keyring.slots)
        fields = msgpack.packb({name: value for name, value in vars(self).items() if name != "keyring"})
        sealed = Seal(self.keyring.secret).close(fields, b"root" + slots)
        for path in (folder / files.SPARE_ROOT, folder / files.ROOT):
            with files.storage_errors(path), files.draft_of(path) as draft:
                path.parent.mkdir(0o700, exist_ok=True)
                with files.open_database(draft, new=True) as database, database.begin(write=True) as transaction:
                    transaction.put(b"format", b"%d" % FORMAT)
                    transaction.put(b"keys", slots)
                    transaction.put(b"root", sealed)
                with locks.writing(folder):
                    publish(draft, path)


def secret_of(folder: Path, key: Path | None) -> bytes:
    """The secret of the gallery in a folder, for a process that need not own it."""
    return Root.read(folder, key).keyring.secret


def exists(folder: Path) -> bool:
    """Whether there is a gallery, or what is left of one."""
    marks = (folder / files.ROOT, folder / files.RESTORED)
    return any(mark.exists() for mark in marks) or any((folder / files.SEGMENTS).glob("*.mdb"))


def require(folder: Path) -> None:
    if not exists(folder):
        refuse_lost(folder)
        raise NotFoundError(f"There is no gallery in {folder}.", reason="no_gallery")


def refuse_lost(folder: Path) -> None:
    """For a folder with no gallery: raises if it had one. A door may begin again, since its head fills it."""
    is_door = door_folder(folder).exists() and not head_folder(folder).exists()
    left = [name for name in (files.RESERVE, files.SEGMENTS, locks.WRITING) if (folder / name).exists()]
    lost = f"The gallery in {folder} has lost its files"
    if is_bound(folder):
        raise StorageError(f"{lost}, and an empty one would erase everybody from the doors. {WAY_BACK}", reason="lost")
    if left and not is_door:
        advice = f"To begin again with nobody, delete what is left of it there: {', '.join(left)}."
        raise StorageError(f"{lost}. Put a backup in its place with `edged restore`. {advice}", reason="lost")


def values(path: Path, *keys: bytes) -> list[bytes]:
    with files.storage_errors(path):
        for fault in files.page_faults(path):
            raise files.damaged(path, fault)
        with files.open_database(path, readonly=True) as database, database.begin() as reading:
            return [reading.get(key, b"") for key in keys]


def _slots(stored: bytes, path: Path) -> dict[str, bytes]:
    try:
        slots: dict[str, bytes] = msgpack.unpackb(stored)
        if slots and all(len(value) == KEY_BYTES + (0 if slot == "bare" else 8) for slot, value in slots.items()):
            return {slot: b"" + value for slot, value in slots.items()}
    except (ValueError, TypeError, AttributeError):
        pass
    raise files.damaged(path, "its key cannot be read")
