"""Prints on disk."""

from pathlib import Path

from edged.api.errors import TooLargeError, UnreadableError

MOST_BYTES = 32 * 2**20
"""Most bytes in a print's file. An uncompressed ten-print card at 500 dpi takes about a third of this."""


def at_most(limit: int, count: int, things: str, reason: str) -> None:
    if count > limit:
        raise TooLargeError(f"{count:,} {things} are over the limit of {limit:,}.", reason=reason)


def read_file(path: Path) -> bytes:
    """The bytes of a print. A file, pipe or device that is over the limit is never held whole."""
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
            at_most(MOST_BYTES, size, "bytes", "bytes")
            data = file.read(size or MOST_BYTES + 1)
    except OSError as error:
        raise UnreadableError(f"Cannot read {path}: {error.strerror}.", reason="file") from error
    at_most(MOST_BYTES, len(data), "or more bytes", "bytes")
    return data
