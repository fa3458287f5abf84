"""The methods that Client and Engine share. An option left at None takes the gallery's default."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from edged.api.errors import BadRequestError
from edged.api.files import read_file
from edged.api.wire import VERSION, Filter, Mode, Reply, Search

if TYPE_CHECKING:
    from edged.core.template import Grey

PrintLike: TypeAlias = "bytes | str | os.PathLike[str] | Grey | Mapping[str, Any]"
"""A file's bytes or path, an array of 8-bit pixels, or the protocol's map with one of those as its `data`."""
Prints: TypeAlias = "PrintLike | Sequence[PrintLike]"


def print_fields(source: PrintLike) -> dict[str, Any]:
    """The protocol's map for a print."""
    if isinstance(source, Mapping):
        return {**source, **print_fields(source.get("data", b""))}
    if isinstance(source, str | os.PathLike):
        return {"data": read_file(Path(source))}
    if isinstance(source, bytes | bytearray):
        return {"data": bytes(source)}
    if getattr(source, "ndim", None) != 2 or source.dtype != "uint8":
        raise BadRequestError("A print is a file's bytes, a path or a 2-D uint8 array.", reason="invalid_field")
    return {"data": source.tobytes(), "height": source.shape[0], "width": source.shape[1]}


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _all_fields(prints: Prints) -> list[dict[str, Any]]:
    if isinstance(prints, Sequence) and not isinstance(prints, str | bytes | bytearray):
        return [print_fields(source) for source in prints]
    return [print_fields(prints)]


class Operations(ABC):
    """Each method returns the reply's fields as docs/protocol.md lists them, or raises an EdgedError."""

    @abstractmethod
    def exchange(self, message: dict[str, Any]) -> Reply:
        """Answers one message of the protocol."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, op: str, **fields: Any) -> Reply:
        return self.exchange({"v": VERSION, "op": op, **given(**fields)})

    def ping(self) -> Reply:
        return self.call("ping")

    def info(self) -> Reply:
        return self.call("info")

    def enroll(self, subject: str, prints: Prints, *, mode: Mode = "new", allow_duplicate: bool = False) -> Reply:
        """Stores all the prints or none, and returns once they are on disk."""
        fields = _all_fields(prints)
        return self.call("enroll", subject=subject, prints=fields, mode=mode, allow_duplicate=allow_duplicate)

    def identify(
        self, prints: Prints, *, fpir: float | None = None, limit: int | None = None, search: Search | None = None
    ) -> Reply:
        """Who one person's prints belong to. `fpir` is the chance that a stranger matches anyone."""
        return self.call("identify", prints=_all_fields(prints), fpir=fpir, limit=limit, search=search)

    def verify(self, subject: str, prints: Prints, *, fmr: float | None = None) -> Reply:
        """Whether the prints are the subject's. `fmr` is the chance that a stranger passes."""
        return self.call("verify", subject=subject, prints=_all_fields(prints), fmr=fmr)

    def candidates(self, print: PrintLike, *, hit_rate: float | None = None, limit: int | None = None) -> Reply:
        """The likeliest subjects by the index alone, set to keep `hit_rate` of true mates."""
        return self.call("candidates", print=print_fields(print), hit_rate=hit_rate, limit=limit)

    def classify(self, print: PrintLike) -> Reply:
        return self.call("classify", print=print_fields(print))

    def enhance(self, print: PrintLike, *, filter: Filter | None = None) -> Reply:
        return self.call("enhance", print=print_fields(print), filter=filter)

    def get(self, subject: str) -> Reply:
        return self.call("get", subject=subject)

    def list(self, *, after: str | None = None, limit: int | None = None) -> Reply:
        return self.call("list", after=after, limit=limit)

    def subjects(self, after: str | None = None) -> Iterator[str]:
        """Every page of `list`."""
        while True:
            page = self.list(after=after)
            yield from page["subjects"]
            after = page["next"]
            if after is None:
                return

    def remove(self, subject: str, *, finger: int | None = None) -> Reply:
        return self.call("remove", subject=subject, finger=finger)
