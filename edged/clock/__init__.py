"""The time as far as it can be trusted, on a machine whose clock may be set years back or ahead."""

from edged.clock.clock import Clock
from edged.clock.timeline import Timeline

__all__ = ["Clock", "Timeline"]
