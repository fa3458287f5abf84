"""Spreads one request's work over the cores that are idle."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


CORES = usable_cores()
_helpers = ThreadPoolExecutor(max(CORES - 1, 1), "edged-search")
_occupiers: set[int] = set()


@contextmanager
def occupying() -> Iterator[None]:
    """Marks this thread's core as taken. A helper would then only take turns with it, and contend for the GIL."""
    _occupiers.add(threading.get_ident())
    try:
        yield
    finally:
        _occupiers.discard(threading.get_ident())


def _idle() -> int:
    return CORES - len(_occupiers | {threading.get_ident()})


@contextmanager
def offer(function: Callable[[], object]) -> Iterator[None]:
    """An idle core may begin `function` during the block. Nobody waits for it."""
    helper = _helpers.submit(function) if _idle() >= 1 else None
    try:
        yield
    finally:
        if helper:
            helper.cancel()


def meanwhile(function: Callable[[], Result]) -> Callable[[], Result]:
    """Starts `function` on an idle core. What this returns gives its result, and runs it if no core has begun to."""
    if _idle() < 1:
        return function
    helper = _helpers.submit(function)
    return lambda: function() if helper.cancel() else helper.result()


def spread(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`function` of each item, in order.

    The caller works too and never waits for a helper that has not begun, so under load each request keeps to its own
    thread.
    """
    results: dict[int, Result] = {}
    remaining = enumerate(items)

    def work() -> None:
        for index, item in remaining:
            results[index] = function(item)

    helpers = [_helpers.submit(work) for _ in range(min(_idle(), len(items) - 1))]
    try:
        work()
    finally:  # after a failure too, nothing may go on working on what the caller is about to close
        for _ in remaining:
            pass
        begun = [helper for helper in helpers if not helper.cancel()]
        wait(begun)
    for helper in begun:
        helper.result()
    return [results[index] for index in range(len(items))]
