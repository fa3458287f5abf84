"""Jobs in a process for each core, for work of many short kernels, between which threads would queue for the GIL."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any

from edged.api.errors import EdgedError
from edged.core import cores
from edged.jobs.executor import Executor, Result, batches, in_order

_NICENESS = 10
"""The workers' niceness. The one thread that takes their results goes first, and so does a daemon beside them."""


class ForkedExecutor(Executor):
    """Forked workers, which share what is loaded by now.

    Make it before any gallery or socket: those survive no fork.
    """

    def __init__(self) -> None:
        gc.freeze()  # or each worker's first collection would copy every page
        # No core is idle from here on, so neither the workers nor this process borrow one.
        self._cores, cores.CORES = cores.CORES, 1
        self._processes = ProcessPoolExecutor(self._cores, multiprocessing.get_context("fork"), _begin)
        self._processes.submit(int).result()  # which forks them all

    def map(
        self, function: Callable[..., Result], items: Iterable[Any], *shared: Any, batch: int = 1
    ) -> Iterator[Result]:
        submissions = (self._processes.submit(_run, function, some, shared) for some in batches(items, batch))
        try:
            for results in in_order(submissions, lambda: self._cores):
                yield from results
        except BrokenExecutor as error:
            raise EdgedError("A worker process died, perhaps for want of memory. Run the command again.") from error

    def lend_cores(self) -> None:
        cores.CORES = self._cores

    def close(self) -> None:
        self._processes.shutdown(cancel_futures=True)
        self.lend_cores()
        gc.unfreeze()


def _begin() -> None:
    """A worker leaves Ctrl-C to the command, and ends with it even if that is killed."""
    os.nice(_NICENESS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _run(function: Callable[..., Result], items: tuple[Any, ...], shared: tuple[Any, ...]) -> list[Result]:
    return [function(item, *shared) for item in items]
