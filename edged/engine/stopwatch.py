"""Where a request's time goes."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, TypeAlias, get_args

Stage: TypeAlias = Literal[
    "decode", "extract", "describe", "classify", "enhance", "narrow", "scan", "fetch", "match", "store"
]
STAGES: tuple[str, ...] = get_args(Stage)


class Stopwatch:
    """`pace` is called before every stage. For long work it gives way to decisions, and raises when it should stop."""

    def __init__(self, seconds: dict[str, float] | None = None, pace: Callable[[], None] = lambda: None) -> None:
        self.seconds = {} if seconds is None else seconds
        self.pace = pace

    @contextmanager
    def __call__(self, stage: Stage) -> Iterator[None]:
        self.pace()
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[stage] = self.seconds.get(stage, 0) + time.perf_counter() - start
