"""Jobs on this machine. Threads share the model and the gallery's columns, and the kernels release the GIL."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from edged.core.cores import Occupying, usable_cores
from edged.jobs.executor import Executor, Result, in_order


class LocalExecutor(Executor):
    def __init__(self) -> None:
        self._cores = usable_cores()
        self._threads = ThreadPoolExecutor(self._cores, thread_name_prefix="job")

    def map(
        self, function: Callable[..., Result], items: Iterable[Any], *shared: Any, batch: int = 1
    ) -> Iterator[Result]:
        return in_order(
            (self._threads.submit(_on_its_core, function, item, *shared) for item in items), lambda: self._cores
        )

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)


def _on_its_core(function: Callable[..., Result], *arguments: Any) -> Result:
    with Occupying():
        return function(*arguments)
