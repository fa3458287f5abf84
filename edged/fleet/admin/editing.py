"""Edits of the head's registry, which take turns and keep the broker's configuration in step with it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edged.api.errors import ForbiddenError
from edged.api.fleet import deposition, head_folder
from edged.fleet.admin import broker
from edged.fleet.head.registry import Registry


@contextmanager
def editing(data: Path) -> Iterator[Registry]:
    Registry.of(data)
    if deposition(data).exists():
        raise ForbiddenError("This head has been replaced. Run this on the new one.", reason="deposed")
    folder = os.open(head_folder(data), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield Registry.of(data)
    finally:
        os.close(folder)


def save(data: Path, registry: Registry) -> None:
    # The broker's files come first: if this is cut short, the command can be run again.
    broker.write(registry.setup, data)
    registry.write(Registry.path(data))
    broker.reload(data)


def rewrite_broker_files(data: Path) -> None:
    """Gives the broker the permissions that this version sets, if its files have others."""
    with editing(data) as registry:
        if broker.is_outdated(registry.setup, data):
            broker.write(registry.setup, data)
            broker.reload(data)
