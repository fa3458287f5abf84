"""Binds a head to its gallery. Doors erase whoever the head lacks, so no other gallery may take its place unasked."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from edged.api.durable import replace_file
from edged.api.errors import StorageError
from edged.api.fleet import MARK, binding_file, bound_galleries, head_folder
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.gallery.opening import require_heads_own
from edged.gallery.reader import Reader

HEAD_MARK = b"head"
"""The mark of a head's gallery, by which it is known if the binding's file is lost."""


def bind(data: Path, galleries: Mapping[str, int], draft: Path | None = None) -> None:
    """Writes what `bound_galleries` reads. `draft` is a folder that is about to become the head's."""
    path = binding_file(data)
    replace_file(draft / path.name if draft else path, f"{json.dumps(galleries)}\n".encode())


def allow_restored(data: Path, new: Path, key: Path | None) -> None:
    """Admits the gallery in `new` before it replaces the one in `data`. Either may be there after a crash."""
    if head_folder(data).exists():
        with Reader(new, key) as restored:
            bind(data, (bound_galleries(data) or {}) | {restored.state.epoch: 0})


class Binding:
    """The binding of a running head, which refuses any other gallery and notes how far its own has got."""

    def __init__(self, data: Path, gallery: Gallery) -> None:
        require_heads_own(data, gallery.epoch, gallery.sequence, gallery.mark(MARK))
        self._data = data
        self._gallery = gallery
        self._sequence: int | None = None
        if gallery.mark(MARK) != HEAD_MARK:
            with suppress(StorageError), gallery.transaction() as transaction:
                transaction.commit(Change(marks={MARK: HEAD_MARK}))
        self.update()

    def update(self) -> None:
        if (sequence := self._gallery.sequence) != self._sequence:
            with suppress(OSError):  # removals must reach the doors from a full disk
                bind(self._data, {self._gallery.epoch: sequence})
                self._sequence = sequence
