"""What a folder holds: a gallery of some format, what is left of one, or none."""

from pathlib import Path

from edged.api.errors import NotFoundError, StorageError
from edged.api.fleet import WAY_BACK, door_folder, head_folder, is_bound
from edged.gallery import files
from edged.gallery.legacy import converting
from edged.gallery.store.header import Header
from edged.gallery.store.keyring import Keyring


def exists(folder: Path) -> bool:
    marks = (folder / files.DATABASE, folder / files.RESTORED)
    return any(mark.exists() for mark in marks) or bool(converting.earlier_format(folder))


def require(folder: Path) -> None:
    if not exists(folder):
        refuse_lost(folder)
        raise NotFoundError(f"There is no gallery in {folder}.", reason="no_gallery")


def refuse_lost(folder: Path) -> None:
    """For a folder with no gallery: raises if it had one. A door may begin again, since its head fills it."""
    is_door = door_folder(folder).exists() and not head_folder(folder).exists()
    names = (*files.HEADERS, files.PROJECTIONS, files.RESERVE, *converting.LEFTOVERS)
    left = [name for name in names if (folder / name).exists()]
    lost = f"The gallery in {folder} has lost its files"
    if is_bound(folder):
        raise StorageError(f"{lost}, and an empty one would erase everybody from the doors. {WAY_BACK}", reason="lost")
    if left and not is_door:
        advice = f"To begin again with nobody, delete what is left of it there: {', '.join(left)}."
        raise StorageError(f"{lost}. Put a backup in its place with `edged restore`. {advice}", reason="lost")


def require_settled(folder: Path) -> None:
    if (folder / files.RESTORED).exists():
        message = f"The gallery in {folder} was being replaced. `edged info` or `edged serve` will finish that."
        raise StorageError(message, reason="restoring")


def keyring_of(folder: Path, key: Path | None) -> Keyring:
    """It can be read also where the gallery's database is lost."""
    with files.storage_errors(folder):
        require_settled(folder)
        if converting.earlier_format(folder):
            return converting.keyring_of(folder, key)
        if not any((folder / name).exists() for name in files.HEADERS):
            require(folder)
        return Header.read(folder, key).keyring


def secret_of(folder: Path, key: Path | None) -> bytes:
    """The gallery's key, for a process that need not own the folder."""
    return keyring_of(folder, key).secret


def not_encrypted(folder: Path) -> StorageError:
    message = f"gallery_key is set, but the gallery in {folder} is not encrypted. Run `edged encrypt`."
    return StorageError(message, reason="not_encrypted")
