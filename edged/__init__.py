"""Fingerprint identification for edge machines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from edged.api.errors import EdgedError

if TYPE_CHECKING:
    from edged.api.client import Client
    from edged.service.embedded import Engine

__version__ = "0.3.0.dev0"
__all__ = ["Client", "EdgedError", "Engine"]
_HOMES = {"Client": "edged.api.client", "Engine": "edged.service.embedded"}


def __getattr__(name: str) -> Any:
    """Imports each class on first use, because the engine takes a second to load."""
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'edged' has no attribute {name!r}")
