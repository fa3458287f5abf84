"""How a command reaches a gallery: through the daemon that serves it, or else in this process."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from edged.api.control import control_endpoint, is_served
from edged.api.errors import EdgedError, ForbiddenError, NotFoundError, StorageError
from edged.api.operations import Operations
from edged.api.settings import Settings

TIMEOUT_SECONDS = 600
"""Seconds to wait for a reply. An exhaustive search of a million takes a minute. A daemon's death shows at once."""


def reach(settings: Settings, *, create: bool = False, timeout: float = TIMEOUT_SECONDS) -> Operations:
    """The gallery's daemon, or an Engine. Without `create`, a mistyped folder is an error, not an empty gallery."""
    from edged.api.client import Client

    if settings.connect or settings.key:
        return Client(settings.connect, key=settings.key, timeout=timeout)
    if is_served(control := control_endpoint(settings.data)):
        return Client(control, timeout=timeout)

    from edged.service.embedded import Engine

    refuse_foreign(settings.data)
    try:
        return Engine(settings, create=create)
    except NotFoundError as error:
        if error.reason == "no_gallery":
            error.message += " If that is the right folder, `edged enroll` makes one."
        raise


def has_daemon(settings: Settings) -> bool:
    """Whether `reach` would go through a daemon."""
    return bool(settings.connect or settings.key or is_served(control_endpoint(settings.data)))


def refuse_converting(settings: Settings) -> None:
    """Raises if `reach` would convert the gallery. A dry run calls it first."""
    from edged.gallery.legacy.converting import earlier_format

    if not has_daemon(settings) and earlier_format(settings.data):
        raise StorageError(
            f"The gallery in {settings.data} is from an earlier edged. Opening it would convert it for good, "
            "which a dry run must not do. Try it on a copy of the folder, or upgrade first."
        )


def refuse_foreign(data: Path) -> None:
    """Raises if root is about to write another user's gallery, and so leave files that its daemon cannot open."""
    if data.exists() and os.geteuid() == 0 and (owner := data.stat().st_uid) != 0:
        message = f"{data} belongs to another user. Run this as that user: sudo -u '#{owner}' edged ..."
        raise ForbiddenError(message, reason="owner")


@contextmanager
def naming(files: Sequence[Path]) -> Iterator[None]:
    """Puts the name of the file at fault into an error's message."""
    try:
        yield
    except EdgedError as error:
        if "print" in error.details:
            error.message = f"{files[error.details['print']]}: {error.message}"
        raise
