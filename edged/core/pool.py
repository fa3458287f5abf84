"""Threads that may take a task off a request's hands. The request never waits for one that has not begun it."""

import atexit
import os
import queue
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from edged.core.intrinsics import add_atomically, give_way
from edged.core.kernels import kernel

Result = TypeVar("Result")

_PATIENCE = 2000
"""Times that a thread gives way while it waits for a task, before it sleeps: about a millisecond.

To be woken takes as long as many a stage of a request.
"""


class Task(Generic[Result]):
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
                self._result = function()
            except BaseException as error:
                self._error = error
            self._running.release()
            _end(self._ended)

    def wait(self) -> None:
        """Waits for the thread that took the task."""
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


class Pool:
    """Helper threads, which start when they are first needed and last as long as the process."""

    def __init__(self, size: int, name: str) -> None:
        self._size, self._name = size, name
        self._reset()
        os.register_at_fork(after_in_child=self._reset)
        atexit.register(self._stop)

    def offered(self, function: Callable[[], Result]) -> Task[Result]:
        for _ in self._unstarted:
            thread = threading.Thread(target=self._work, name=self._name, daemon=True)
            thread.start()
            self._threads.append(thread)
        task = Task(function)
        self._tasks.put(task.help)
        return task

    def _reset(self) -> None:
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._unstarted = iter(range(self._size))

    def _work(self) -> None:
        while task := self._tasks.get():
            task()
            del task  # an idle thread must not hold somebody's print

    def _stop(self) -> None:
        """No thread may be in a kernel while the interpreter ends."""
        for _ in self._threads:
            self._tasks.put(None)
        for thread in self._threads:
            thread.join()


def warm_up() -> None:
    task = Task(lambda: None)
    task.help()
    task.wait()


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
