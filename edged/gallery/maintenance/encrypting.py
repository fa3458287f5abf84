"""Encrypts a gallery, or changes its keys. It is written again under a new gallery key."""

from collections.abc import Callable, Iterable
from pathlib import Path

from edged.api.durable import sync
from edged.api.errors import BadRequestError, StorageError
from edged.core.progress import Progress, quietly
from edged.gallery import files, opening
from edged.gallery.contents import Contents
from edged.gallery.folder import exists, keyring_of, refuse_lost
from edged.gallery.reader import Reader
from edged.gallery.store import locks, replacing
from edged.gallery.store.keyring import RECOVERY, Keyring, make_key, read_key


def encrypt(
    folder: Path,
    key: Path,
    recovery: Path | None = None,
    old: Path | None = None,
    progress: Progress = quietly,
    also: Callable[[Path], None] = lambda new: None,
) -> list[Path]:
    """Afterwards only `key` and `recovery` open the gallery. Returns those of them that were missing, and were made.

    An empty gallery is made where there is none. If this is cut short, the same call finishes it.
    `also` may add files to the new gallery, before it arrives in `folder`.
    """
    with files.storage_errors(folder):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with locks.own(folder):
            replacing.settle(folder)
            if not exists(folder):
                refuse_lost(folder)
            else:
                old = opening_key(folder, (old, key, recovery))
                if RECOVERY in keyring_of(folder, old).slots and not recovery:
                    raise BadRequestError(
                        "The gallery has a recovery key, which would no longer open it."
                        " Name its file with --recovery-key, or a new file for a new one."
                    )
            made = [path for path in (key, recovery) if path and not path.exists()]
            for path in made:
                make_key(path)
            if recovery and read_key(recovery) == read_key(key):
                raise BadRequestError("The recovery key must not be the same as the machine's key.")
            keyring = Keyring.new(key, recovery)
            with replacing.replacement(folder) as new:
                if exists(folder):
                    with Reader(folder, old, progress) as reader:
                        contents = Contents(reader)
                        contents.require_whole()
                        contents.copy(new, keyring, progress)
                else:
                    opening.make_empty(new, keyring)
                also(new)
            sync(folder.absolute().parent)
    return made


def opening_key(folder: Path, keys: Iterable[Path | None]) -> Path | None:
    """The first of the keys that opens the gallery. If none does, the refusal of the first is raised."""
    refusals = []
    given: list[Path | None] = [key for key in keys if key]
    for key in given or [None]:
        try:
            keyring_of(folder, key)
        except StorageError as error:
            refusals.append(error)
        else:
            return key
    raise refusals[0]
