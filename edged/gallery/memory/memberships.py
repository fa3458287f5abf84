"""A membership is the set of groups that somebody is in. A site has few, so each print has the number of one."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Numbers: TypeAlias = NDArray[np.int32]
SUSPENDED = "\0suspended"
"""Stands in a membership beside the groups, so that the suspended can be searched alone. It is no possible name."""


def membership_of(groups: Iterable[str], suspended: bool) -> tuple[str, ...]:
    return (*groups, SUSPENDED) if suspended else tuple(groups)


class Memberships:
    """Only grows, so that every snapshot can share it. Membership 0 has no groups."""

    def __init__(self) -> None:
        self._numbers: dict[frozenset[str], int] = {frozenset(): 0}
        self._with_group: dict[str, list[int]] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def number(self, groups: Iterable[str]) -> int:
        membership = frozenset(groups)
        if membership not in self._numbers:
            for group in membership:
                self._with_group.setdefault(group, []).append(len(self._numbers))
            self._numbers[membership] = len(self._numbers)
        return self._numbers[membership]

    def groups(self) -> list[str]:
        return sorted(self._with_group.keys() - {SUSPENDED})

    def touching(self, groups: Iterable[str], count: int) -> NDArray[np.bool_]:
        """Which of the first `count` memberships have any of the groups."""
        numbers = np.array([number for group in groups for number in self._with_group.get(group, ())], np.intp)
        wanted = np.zeros(count, np.bool_)
        wanted[numbers[numbers < count]] = True
        return wanted
