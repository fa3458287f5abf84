"""Binds a head to its gallery. Doors erase whoever the head lacks, so no other gallery may take its place unasked."""

import json
from collections.abc import Mapping
from pathlib import Path

from edged.api.fleet import binding_file, bound_galleries, head_folder
from edged.fleet.documents import replace_file
from edged.gallery.root import Root


def bind(data: Path, galleries: Mapping[str, int], draft: Path | None = None) -> None:
    """Writes what `bound_galleries` reads. `draft` is a folder that is about to become the head's."""
    path = binding_file(data)
    replace_file(draft / path.name if draft else path, json.dumps(galleries) + "\n")


def allow_restored(data: Path, new: Path, key: Path | None) -> None:
    """Before the gallery in `new` replaces the one in `data`. Either may be there after a crash."""
    if head_folder(data).exists():
        bind(data, (bound_galleries(data) or {}) | {Root.read(new, key).epoch: 0})
