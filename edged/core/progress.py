"""How a long job lets its caller show progress."""

from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class Progress(Protocol):
    def __call__(self, items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
        """Yields the items, and may count them meanwhile."""


def quietly(items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
    return iter(items)
