"""Cuts a print into pieces that fill LMDB's pages. A reader only joins them, so any cut is a valid one."""

PAGE_HEADER = 16
_ENTRY = 19
"""What a piece takes in a leaf page beside its bytes: a pointer, a header and the key."""
_PAGE_NUMBER = 8
"""What a leaf holds of a piece that has pages of its own."""


class Cutter:
    """For the prints of one file, in order. It reckons the room in the last leaf, and being wrong costs only space."""

    def __init__(self) -> None:
        self._room = 0

    def pieces(self, value: bytes, count: int, page: int) -> list[bytes]:
        """The first takes whole pages. The others share leaves, in which two of the largest just fit."""
        start = max((len(value) + PAGE_HEADER) // page * page - PAGE_HEADER, 0)
        largest = (page - PAGE_HEADER) // 2 - _ENTRY
        pieces = [value[:start]]
        self._take(_PAGE_NUMBER if start else 0, page)
        for later in reversed(range(count - 1)):
            left, fitting = len(value) - start, self._room - _ENTRY
            size = min(left, largest)
            if 0 <= fitting < size and left - fitting <= later * largest:
                size = fitting
            pieces.append(value[start : start + size])
            start += size
            self._take(size, page)
        return pieces

    def _take(self, size: int, page: int) -> None:
        needed = (_ENTRY + size + 1) // 2 * 2
        self._room = (self._room if needed <= self._room else page - PAGE_HEADER) - needed
