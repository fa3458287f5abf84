"""The interface that whole-gallery jobs are written against."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, Protocol, Self, TypeVar

Result = TypeVar("Result")
Awaited = TypeVar("Awaited", covariant=True)

TASKS_A_CORE = 4
"""How far a job runs ahead of its consumer: enough to ride out one slow task, with little held in memory."""


class Executor(ABC):
    @abstractmethod
    def map(
        self, function: Callable[..., Result], items: Iterable[Any], *shared: Any, batch: int = 1
    ) -> Iterator[Result]:
        """Yields `function(item, *shared)` for each item, in order. `items` is drawn on only as results are taken.

        For other processes, `function` must be importable, everything must pickle, and a call may run twice, so it must
        change nothing. `shared` travels to each worker once, and `batch` items travel together. An exception in
        `function` is raised here and ends the job.
        """

    @abstractmethod
    def close(self) -> None:
        """Drops the work that has not begun."""

    def lend_cores(self) -> None:  # noqa: B027
        """Lets this process spread its own work over the workers' cores, for when that work is the longer part."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Future(Protocol[Awaited]):
    def result(self) -> Awaited: ...


def batches(items: Iterable[Any], size: int) -> Iterator[tuple[Any, ...]]:
    remaining = iter(items)
    return iter(lambda: tuple(islice(remaining, size)), ())


def in_order(submissions: Iterable[Future[Result]], cores: Callable[[], int]) -> Iterator[Result]:
    """Draws on `submissions`, which starts each task, no further ahead than the cores can use."""
    running: deque[Future[Result]] = deque()
    for future in submissions:
        running.append(future)
        while len(running) >= TASKS_A_CORE * cores():
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
