"""The operations, in process. Each is a short list of stages."""

from edged.engine.engine import Engine
from edged.engine.probes import prepare
from edged.engine.stopwatch import STAGES

__all__ = ["STAGES", "Engine", "prepare"]
