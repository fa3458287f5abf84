"""A gallery that no daemon serves, opened for one command."""

from typing import Any

from edged.api.settings import Settings
from edged.api.wire import Reply
from edged.engine import Engine
from edged.service.access import with_defaults


class LocalGallery(Engine):
    """Takes the configured resolution and thresholds, so that a command decides as the daemon would."""

    def __init__(self, settings: Settings, create: bool) -> None:
        super().__init__(settings.data, create=create)
        self.settings = settings

    def exchange(self, message: dict[str, Any]) -> Reply:
        return super().exchange(with_defaults(message, self.settings))
