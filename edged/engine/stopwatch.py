"""Where a request's time goes."""

import time
from collections.abc import Callable
from typing import Literal, TypeAlias, get_args

Stage: TypeAlias = Literal[
    "decode", "extract", "describe", "classify", "enhance", "narrow", "scan", "fetch", "match", "store"
]
STAGES: tuple[str, ...] = get_args(Stage)


class Stopwatch:
    """Times stages. It calls `pace` before each, which makes long work give way to decisions, or raises to stop it."""

    def __init__(self, seconds: dict[str, float] | None = None, pace: Callable[[], None] = lambda: None) -> None:
        self.seconds = {} if seconds is None else seconds
        self.pace = pace

    def __call__(self, stage: Stage) -> "_Lap":
        self.pace()
        return _Lap(self.seconds, stage)


class _Lap:
    def __init__(self, seconds: dict[str, float], stage: Stage) -> None:
        self._seconds, self._stage = seconds, stage

    def __enter__(self) -> None:
        self._start = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        self._seconds[self._stage] = self._seconds.get(self._stage, 0) + time.perf_counter() - self._start
