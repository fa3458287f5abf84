"""A head, and replicas that pull its changes through NATS. docs/fleet.md describes the protocol."""

from contextlib import AbstractContextManager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from edged.api.errors import BadRequestError

if TYPE_CHECKING:
    from edged.service.service import Service


def require_extra() -> None:
    if not find_spec("nats"):
        raise BadRequestError("A fleet needs the `fleet` extra: pip install 'edged[fleet]'.", reason="extra")


def serving(service: "Service") -> AbstractContextManager[None]:
    """Plays the gallery's part in its fleet, on a thread of its own."""
    from edged.fleet.running import running

    return running(service)
