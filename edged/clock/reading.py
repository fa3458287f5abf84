"""One reading of the machine's two clocks."""

import time
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Reading(NamedTuple):
    boot: str
    """The kernel's name for this boot. Uptimes of different boots cannot be compared."""
    uptime: float
    """Seconds since the boot. Nobody can set this clock, and it runs during sleep."""
    wall: float


def read() -> Reading:
    return Reading(_boot(), uptime(), time.time())


def uptime() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


@cache
def _boot() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
