"""A circle is the set of groups that somebody is in. A site has few, so a number on each print says whose it may be."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Numbers: TypeAlias = NDArray[np.int32]
SUSPENDED = "\0suspended"
"""Stands in a circle beside the groups, so that the suspended can be searched alone. No group can have this name."""


def circle_of(groups: Iterable[str], suspended: bool) -> tuple[str, ...]:
    return (*groups, SUSPENDED) if suspended else tuple(groups)


class Circles:
    """Only grows, so that every snapshot can share it. Circle 0 has no groups."""

    def __init__(self) -> None:
        self._numbers: dict[frozenset[str], int] = {frozenset(): 0}
        self._with_group: dict[str, list[int]] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def number(self, groups: Iterable[str]) -> int:
        circle = frozenset(groups)
        if circle not in self._numbers:
            for group in circle:
                self._with_group.setdefault(group, []).append(len(self._numbers))
            self._numbers[circle] = len(self._numbers)
        return self._numbers[circle]

    def groups(self) -> list[str]:
        return sorted(self._with_group.keys() - {SUSPENDED})

    def touching(self, groups: Iterable[str], count: int) -> NDArray[np.bool_]:
        """Which of the first `count` circles have any of the groups."""
        numbers = np.array([number for group in groups for number in self._with_group.get(group, ())], np.intp)
        wanted = np.zeros(count, np.bool_)
        wanted[numbers[numbers < count]] = True
        return wanted
