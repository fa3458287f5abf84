"""Spreads one request's work over the cores that are idle."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from edged.core.pool import Pool, Task

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


CORES = usable_cores()
_occupiers: set[int] = set()
_helpers = Pool(max(CORES - 1, 1), "edged-helper")
os.register_at_fork(after_in_child=_occupiers.clear)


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


def _offered(function: Callable[[], Result]) -> Task[Result]:
    def on_its_core() -> Result:
        with Occupying():
            return function()

    return _helpers.offered(on_its_core)


def offer(function: Callable[[], Result]) -> Result:
    """Calls it, while an idle core may call it too. Nobody waits for that one."""
    if _idle() < 1:
        return function()
    task = _offered(function)
    try:
        return function()
    finally:
        task.take()


def meanwhile(function: Callable[[], Result]) -> Callable[[], Result]:
    """Starts `function` on an idle core. Call what this returns once, for the result. It runs it if no core has."""
    return function if _idle() < 1 else _offered(function).result


def together(work: Callable[[], None], most: int, aside: Callable[[], None] | None = None) -> None:
    """Calls `work` here and on idle cores, at most that often in all. Each call is to take pieces until none is left.

    The caller never waits for a helper that has not begun, so under load each request keeps to its own thread.
    It does `aside` before it joins in, so that work which holds the GIL runs beside work which does not.
    """
    tasks = [_offered(work) for _ in range(min(_idle(), most - 1))]
    try:
        with Occupying():
            if aside:
                aside()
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
