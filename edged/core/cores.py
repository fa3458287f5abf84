"""Spreads one request's work over the cores that are idle."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


CORES = usable_cores()
_helpers = ThreadPoolExecutor(max(CORES - 1, 1), "edged-search")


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

    helpers = [_helpers.submit(work) for _ in range(min(CORES, len(items)) - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[index] for index in range(len(items))]
