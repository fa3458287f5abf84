"""Where a request's time goes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, TypeAlias, get_args

Stage: TypeAlias = Literal[
    "decode", "extract", "describe", "classify", "enhance", "narrow", "scan", "fetch", "match", "store"
]
STAGES: tuple[str, ...] = get_args(Stage)


class Stopwatch:
    def __init__(self, seconds: dict[str, float] | None = None) -> None:
        self._seconds = {} if seconds is None else seconds

    @contextmanager
    def __call__(self, stage: Stage) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self._seconds[stage] = self._seconds.get(stage, 0) + time.perf_counter() - start
