"""A gallery in the caller's own process."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from edged.api.operations import Operations
from edged.api.settings import Settings
from edged.api.wire import Reply
from edged.extraction.model import Model
from edged.service.principal import LOCAL
from edged.service.service import Service


class Engine(Operations):
    """Opens the gallery in the folder `data`, and holds it until closed. Any number of threads may share it.

    Settings in place of the folder bring their resolution, thresholds and key, as they would to a daemon.
    """

    def __init__(
        self,
        data: str | os.PathLike[str] | Settings,
        *,
        create: bool = True,
        gallery_key: str | os.PathLike[str] | None = None,
        model: Model | None = None,
    ) -> None:
        settings = data if isinstance(data, Settings) else Settings(Path(data))
        if gallery_key is not None:
            settings = replace(settings, gallery_key=Path(gallery_key))
        self.service = Service(settings, create=create, model=model)

    def exchange(self, message: dict[str, Any], repeatable: bool = False) -> Reply:
        return self.service.call(LOCAL, message).result()

    def close(self) -> None:
        self.service.close()
