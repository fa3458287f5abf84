"""Spreads one request's work over the cores that are idle."""

import atexit
import os
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from edged.core.intrinsics import add_atomically, give_way
from edged.core.kernels import kernel

Item = TypeVar("Item")
Result = TypeVar("Result")

_PATIENCE = 2000
"""Times that a thread gives way while it waits for a helper, before it sleeps: about a millisecond.

To be woken takes as long as many a stage of a request.
"""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


CORES = usable_cores()
_occupiers: set[int] = set()


class _Task(Generic[Result]):
    """A function that the first thread to come for it runs."""

    _result: Result

    def __init__(self, function: Callable[[], Result]) -> None:
        self._untaken = [function]
        self._error: BaseException | None = None
        self._ended = np.zeros(1, np.int64)
        self._running = threading.Lock()
        self._running.acquire()

    def take(self) -> Callable[[], Result] | None:
        try:
            return self._untaken.pop()
        except IndexError:
            return None

    def help(self) -> None:
        if function := self.take():
            try:
                with Occupying():
                    self._result = function()
            except BaseException as error:
                self._error = error
            self._running.release()
            _end(self._ended)

    def wait(self) -> None:
        """For the helper that took it."""
        _await_end(self._ended)
        with self._running:
            pass

    def result(self) -> Result:
        if function := self.take():
            return function()
        self.wait()
        if self._error:
            raise self._error
        return self._result


@kernel
def _end(ended: NDArray[np.int64]) -> None:
    """A kernel, so that whoever sees it finds the GIL free."""
    add_atomically(ended, 0, 1)


@kernel
def _await_end(ended: NDArray[np.int64]) -> None:
    for _ in range(_PATIENCE):
        if add_atomically(ended, 0, 0):
            return
        give_way()


class _Helpers:
    """A thread for each core but one, from when they are first needed."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """After a fork, which none of the threads comes through."""
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._unstarted = iter(range(max(CORES - 1, 1)))
        _occupiers.clear()

    def offered(self, function: Callable[[], Result]) -> _Task[Result]:
        for _ in self._unstarted:
            thread = threading.Thread(target=self._work, name="edged-helper", daemon=True)
            thread.start()
            self._threads.append(thread)
        task = _Task(function)
        self._tasks.put(task.help)
        return task

    def stop(self) -> None:
        """No thread may be in a kernel while the interpreter ends."""
        for _ in self._threads:
            self._tasks.put(None)
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while task := self._tasks.get():
            task()
            del task  # an idle thread must not hold somebody's print


_helpers = _Helpers()
os.register_at_fork(after_in_child=_helpers.forget)
atexit.register(_helpers.stop)


def warm_up() -> None:
    ended = np.zeros(1, np.int64)
    _end(ended)
    _await_end(ended)


class Occupying:
    """Marks this thread's core as taken. A helper would then only take turns with it, and contend for the GIL."""

    def __enter__(self) -> None:
        self._outermost = threading.get_ident() not in _occupiers
        _occupiers.add(threading.get_ident())

    def __exit__(self, *_: object) -> None:
        if self._outermost:
            _occupiers.discard(threading.get_ident())


def _idle() -> int:
    return CORES - len(_occupiers) - (threading.get_ident() not in _occupiers)


def offer(function: Callable[[], Result]) -> Result:
    """Calls it, while an idle core may call it too. Nobody waits for that one."""
    if _idle() < 1:
        return function()
    task = _helpers.offered(function)
    try:
        return function()
    finally:
        task.take()


def meanwhile(function: Callable[[], Result]) -> Callable[[], Result]:
    """Starts `function` on an idle core. Call what this returns once, for the result. It runs it if no core has."""
    return function if _idle() < 1 else _helpers.offered(function).result


def together(work: Callable[[], None], most: int) -> None:
    """Calls `work` here and on idle cores, at most that often in all. Each call is to take pieces until none is left.

    The caller never waits for a helper that has not begun, so under load each request keeps to its own thread.
    """
    tasks = [_helpers.offered(work) for _ in range(min(_idle(), most - 1))]
    try:
        with Occupying():
            work()
    finally:  # after a failure too, nothing may go on working on what the caller is about to close
        begun = [task for task in tasks if not task.take()]
        for task in begun:
            task.wait()
    for task in begun:
        task.result()


def spread(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`function` of each item, in order."""
    results: dict[int, Result] = {}
    remaining = enumerate(items)

    def work() -> None:
        try:
            for index, item in remaining:
                results[index] = function(item)
        finally:
            for _ in remaining:
                pass

    together(work, len(items))
    return [results[index] for index in range(len(items))]
