"""What the owner of a folder does before it can search: make, convert or mend the gallery, and choose its basis."""

import logging
from contextlib import suppress
from pathlib import Path

from edged.api.durable import sync
from edged.api.errors import StorageError
from edged.api.fleet import WAY_BACK, bound_galleries, is_bound
from edged.gallery import files
from edged.gallery.contents import Contents
from edged.gallery.folder import exists, keyring_of, not_encrypted, refuse_lost
from edged.gallery.legacy import converting
from edged.gallery.meter import logged
from edged.gallery.reader import Reader
from edged.gallery.store import building, replacing
from edged.gallery.store.keyring import Keyring
from edged.gallery.store.schema import State

log = logging.getLogger("edged.gallery")


def prepare(folder: Path, key: Path | None) -> None:
    """Leaves a gallery of today's format. With a key, only an encrypted one: anybody could have written another."""
    replacing.settle(folder)
    if not exists(folder):
        refuse_lost(folder)
        # Built apart, so that a first start which is cut short leaves nothing that looks like a lost gallery.
        with replacing.replacement(folder) as new:
            make_empty(new, Keyring.new(key))
        sync(folder.absolute().parent)
    if key and not keyring_of(folder, key).encrypted:
        raise not_encrypted(folder)
    if earlier := converting.earlier_format(folder):
        log.warning("The gallery in %s has format %d, and is being converted to %d.", folder, earlier, files.FORMAT)
        _convert(folder, key)


def make_empty(new: Path, keyring: Keyring) -> None:
    with building.new_gallery(new, keyring) as database:
        State().write(database)


def mend(folder: Path, key: Path | None) -> bool:
    """Writes a damaged gallery.db again, unless something is lost without a trace, which is for the operator."""
    with suppress(StorageError), files.storage_errors(folder):
        with replacing.replacement(folder) as new, Reader(folder, key) as reader:
            contents = Contents(reader)
            contents.require_whole()
            contents.copy(new, reader.keyring, logged)
        lost = f", but {len(contents.lost_records):,} records are lost: run `edged check`" * bool(contents.lost_records)
        log.warning("%s was damaged, and has been mended%s. Check the disk.", reader.path, lost)
        return True
    replacing.settle(folder)
    log.error("%s is damaged, and could not be mended. Run `edged check`.", folder / files.DATABASE)
    return False


def require_heads_own(folder: Path, epoch: str, sequence: int, mark: bytes | None) -> None:
    """Refuses, on the head of a fleet, a gallery other than the one that its doors follow."""
    if not is_bound(folder):
        return
    bound = bound_galleries(folder)
    # Without its record, a head can still tell a gallery that has never been in a fleet.
    if mark if bound is None else epoch in bound and sequence >= bound[epoch]:
        return
    what = "an older copy of" if bound and epoch in bound else "not"
    raise StorageError(
        f"The gallery in {folder} is {what} the one that the doors follow, and they would erase whoever it lacks."
        f" {WAY_BACK} To give the doors this gallery all the same, run `edged fleet adopt`.",
        reason="other_gallery",
    )


def _convert(folder: Path, key: Path | None) -> None:
    try:
        with (
            files.storage_errors(folder),
            replacing.replacement(folder) as new,
            converting.opened(folder, key) as old,
            building.new_gallery(new, old.keyring) as database,
        ):
            converting.convert(old, database, logged)
    except StorageError as error:
        if error.reason != "disk_full":
            raise
        message = f"Converting the gallery in {folder} needs room for a copy of it, and the disk is full."
        raise StorageError(f"{message} Nothing is lost: make room, and start again.", reason="disk_full") from error
