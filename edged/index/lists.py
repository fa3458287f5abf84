"""Inverted lists: for each centroid, the postings of the minutiae that are filed under it."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from edged.core.intrinsics import WORDS_COUNTED, count_below, prefetch
from edged.core.kernels import kernel
from edged.index.postings import MOST_POSTED, NUMBER_AT, NUMBERS, Words, number_of, renumbered

Indices: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Starts: TypeAlias = NDArray[np.uint32]
"""Where each of some runs begins, and where the last one ends."""


class Lists(NamedTuple):
    """The inverted lists of at most NUMBERS rows. They never change."""

    starts: Starts
    postings: Words
    """The postings, list after list, each in order of row."""
    firsts: Starts
    numbers: NDArray[np.uint16]
    """The lists that each row is in, row after row. They lead back to its postings, so that nothing is held twice."""

    @classmethod
    def of(cls, words: Words, counts: NDArray[np.uint8]) -> "Lists":
        """The lists of rows of words, of which the first `counts` are in use, and in order."""
        firsts = _starts(counts)
        lists = cls._room(firsts, np.empty(firsts[-1], np.uint16))
        _invert(np.ascontiguousarray(words), *lists)
        return lists

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy that is sent to a worker needs its spare room too."""
        return Lists.of, self.words(np.arange(len(self.firsts) - 1))

    def followed_by(self, other: "Lists") -> "Lists":
        firsts = np.concatenate([self.firsts[:-1], other.firsts + self.firsts[-1]])
        lists = self._room(firsts, np.concatenate([self.numbers, other.numbers]))
        np.add(self.starts, other.starts, lists.starts)
        _merge(self.starts, self.postings, other.starts, other.postings, len(self.firsts) - 1, lists.postings)
        return lists

    def keeping(self, kept: Mask) -> "Lists":
        """The lists of only the rows that `kept` marks."""
        counts = np.diff(self.firsts)
        lists = self._room(_starts(counts[kept]), self.numbers[kept.repeat(counts)])
        rows = np.where(kept, np.cumsum(kept, dtype=np.int32) - 1, np.int32(-1))
        _filter(self.starts, self.postings, rows, lists.starts, lists.postings)
        return lists

    def words(self, rows: Indices) -> tuple[Words, NDArray[np.uint8]]:
        """The words and counts of some rows, as `of` was given them."""
        return words_of(self, rows)

    @classmethod
    def _room(cls, firsts: Starts, numbers: NDArray[np.uint16]) -> "Lists":
        """Made by numpy, which asks for huge pages: a search jumps about in them. It also reads past a list's end."""
        postings = np.empty(len(numbers) + WORDS_COUNTED, np.int64)[: len(numbers)]
        return cls(np.zeros(NUMBERS + 1, np.uint32), postings, firsts, numbers)


def _starts(counts: NDArray[np.uint8] | Starts) -> Starts:
    starts = np.zeros(len(counts) + 1, np.uint32)
    np.cumsum(counts, out=starts[1:])
    return starts


@kernel
def _invert(words: Words, starts: Starts, postings: Words, firsts: Starts, numbers: NDArray[np.uint16]) -> None:
    """A counting sort, which fills each list from its end."""
    for row in range(len(words)):
        for at in range(firsts[row], firsts[row + 1]):
            numbers[at] = number_of(words[row, at - firsts[row]])
            starts[numbers[at]] += 1
    total = 0
    for number in range(len(starts)):
        total += starts[number]
        starts[number] = total
    for row in range(len(words) - 1, -1, -1):
        for at in range(firsts[row + 1] - 1, firsts[row] - 1, -1):
            starts[numbers[at]] -= 1
            postings[starts[numbers[at]]] = renumbered(words[row, at - firsts[row]], row)


@kernel
def _merge(first_starts: Starts, first: Words, starts: Starts, second: Words, first_row: int, merged: Words) -> None:
    """The first's postings are copied in runs, from one list that the second adds to until the next."""
    copied = np.uint32(0)
    for number in range(NUMBERS):
        begin, end = starts[number], starts[number + 1]
        if begin < end or number == NUMBERS - 1:
            stop = first_starts[number + 1]
            for at in range(copied, stop):
                merged[np.uintp(at + begin)] = first[np.uintp(at)]
            for at in range(begin, end):
                merged[np.uintp(at + stop)] = second[np.uintp(at)] + (first_row << NUMBER_AT)
            copied = stop


@kernel
def _filter(old_starts: Starts, old: Words, rows: NDArray[np.int32], starts: Starts, postings: Words) -> None:
    """`rows` has each row's new number, or -1."""
    count = 0
    for number in range(NUMBERS):
        for at in range(old_starts[number], old_starts[number + 1]):
            word = old[np.uintp(at)]
            row = rows[number_of(word)]
            if row >= 0:
                postings[np.uintp(count)] = renumbered(word, row)
                count += 1
        starts[number + 1] = count


@kernel
def words_of(lists: Lists, rows: Indices) -> tuple[Words, NDArray[np.uint8]]:
    """Each step starts fetching what a later one reads, since nearly every read is a trip to memory."""
    starts, postings, firsts, numbers = lists
    words = np.empty((len(rows), MOST_POSTED), np.int64)
    counts = np.empty(len(rows), np.uint8)
    for index, row in enumerate(rows):
        counts[index] = firsts[row + 1] - firsts[row]
        prefetch(numbers, np.int64(firsts[row]))
        prefetch(numbers, np.int64(firsts[row + 1]))
    for index in range(-2, len(rows)):
        if index + 2 < len(rows):
            for at in range(firsts[rows[index + 2]], firsts[rows[index + 2] + 1]):
                prefetch(starts, np.int64(numbers[at]))
        if 0 <= index + 1 < len(rows):
            # Rows are spread evenly through a list, so a guess by proportion lands close.
            row = rows[index + 1]
            share = (row + 0.5) / (len(firsts) - 1)
            for slot in range(counts[index + 1]):
                number = numbers[firsts[row] + slot]
                begin, end = np.int64(starts[number]), np.int64(starts[number + 1])
                guess = begin + int((end - begin) * share)
                first = words[index + 1, slot] = max(min(guess - WORDS_COUNTED // 2, end - WORDS_COUNTED), begin)
                prefetch(postings, first)
                prefetch(postings, first + WORDS_COUNTED // 2)
                prefetch(postings, first + WORDS_COUNTED - 1)
        if index >= 0:
            row = rows[index]
            _look_up(starts, postings, numbers[firsts[row] : firsts[row + 1]], row, words[index])
    return words, counts


@kernel
def _look_up(starts: Starts, postings: Words, numbers: NDArray[np.uint16], row: int, words: Words) -> None:
    """`words` comes with a place a little before where each is likely to lie."""
    at = 0
    for slot, number in enumerate(numbers):
        if slot and number == numbers[slot - 1]:
            at += 1
        else:
            at = words[slot]
            at += count_below(postings, at, np.int64(starts[number + 1]), row)
            while number_of(postings[np.uintp(at)]) < row:
                at += 1
            while at > starts[number] and number_of(postings[np.uintp(at - 1)]) >= row:
                at -= 1
        words[slot] = renumbered(postings[np.uintp(at)], number)
    for slot in range(len(numbers), len(words)):
        words[slot] = 0
