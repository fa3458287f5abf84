"""What the owner of a folder does before it can search: make or migrate the gallery, and choose its basis."""

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from edged.api.durable import sync
from edged.api.errors import StorageError
from edged.api.fleet import WAY_BACK, bound_galleries, is_bound
from edged.extraction.model import Model
from edged.gallery import files, format1, replacing
from edged.gallery.meter import logged
from edged.gallery.root import Root, exists, refuse_lost
from edged.gallery.sealing import Keyring
from edged.gallery.store import Store
from edged.index.cascade import Cascade
from edged.index.columns import Basis
from edged.pattern import Classifier

log = logging.getLogger("edged.gallery")


def root_of(folder: Path, key: Path | None) -> Root:
    """With a key, only an encrypted gallery is accepted: anybody could have written another."""
    replacing.settle(folder)
    if not exists(folder):
        refuse_lost(folder)
        # Built apart, so that a first start which is cut short leaves nothing that looks like a lost gallery.
        with files.storage_errors(folder), replacing.replacement(folder) as new:
            Root(Keyring.new(key)).write(new)
        sync(folder.absolute().parent)
    if format1.holds(folder):
        if key:
            raise not_encrypted(folder)
        log.warning("The gallery in %s has format 1, and is being converted to format 2.", folder)
        try:
            with files.storage_errors(folder), replacing.replacement(folder) as new:
                format1.convert(folder, new, Keyring.new(None), logged)
        except StorageError as error:
            if error.reason != "disk_full":
                raise
            message = f"Converting the gallery in {folder} needs room for a copy of it, and the disk is full."
            raise StorageError(f"{message} Nothing is lost: make room, and start again.", reason="disk_full") from error
    root = Root.read(folder, key)
    if key and not root.keyring.encrypted:
        raise not_encrypted(folder)
    _mend_root(folder, key, root)
    return root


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


def basis_of(store: Store, model: Model) -> Basis:
    """That of the stored columns, if `model` can search them."""
    root = store.root
    if root.model == model.name:
        return Basis.of(model, root.classifier, root.cascade)
    if root.site_cascade:
        log.warning("The site's cascade was fitted to another model, so the shipped one takes its place. Train again.")
    root = replace(root, site_cascade=False)
    basis = wanted_basis(root, model)
    store.set_root(with_basis(root, basis))
    return basis


def wanted_basis(root: Root, model: Model) -> Basis:
    classifier = Classifier.from_bytes(root.classifier) if root.site_classifier else Classifier.default()
    return Basis(model, classifier, Cascade.from_bytes(root.cascade) if root.site_cascade else Cascade.default())


def with_basis(root: Root, basis: Basis) -> Root:
    classifier, cascade = basis.classifier.to_bytes(), basis.cascade.to_bytes()
    return replace(root, model=basis.model.name, classifier=classifier, cascade=cascade)


def _mend_root(folder: Path, key: Path | None, root: Root) -> None:
    try:
        if all(Root.read_file(folder / name, key, folder) == root for name in (files.ROOT, files.SPARE_ROOT)):
            return
    except StorageError:
        log.warning("One of the two copies of %s was damaged, and is being mended.", folder / files.ROOT)
    with suppress(StorageError):
        root.write(folder)


def not_encrypted(folder: Path) -> StorageError:
    message = f"gallery_key is set, but the gallery in {folder} is not encrypted. Run `edged encrypt`."
    return StorageError(message, reason="not_encrypted")
