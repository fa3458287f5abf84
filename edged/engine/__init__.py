"""The operations on a gallery. Each is a short list of stages."""

from edged.engine.prints.probes import prepare
from edged.engine.stopwatch import STAGES

__all__ = ["STAGES", "prepare"]
