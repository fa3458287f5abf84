"""The methods that Client and Engine share. An option left at None takes the gallery's default."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypedDict, Unpack

from edged.api.errors import BadRequestError
from edged.api.files import read_file
from edged.api.wire import VERSION, Filter, Mode, Reply, Role, Search

if TYPE_CHECKING:
    from edged.core.template import Grey

PrintLike: TypeAlias = "bytes | str | os.PathLike[str] | Grey | Mapping[str, Any]"
"""A file's bytes or path, an array of 8-bit pixels, or the protocol's map with one of those as its `data`."""
Prints: TypeAlias = "PrintLike | Sequence[PrintLike]"
Moment: TypeAlias = str | datetime
"""RFC 3339 text, or a datetime with its zone."""
Names: TypeAlias = Iterable[str]


class Record(TypedDict, total=False):
    """The fields of a subject that may be set. One that is left out is kept, and None clears one."""

    groups: Names | None
    details: Mapping[str, str] | None
    valid_from: Moment | None
    valid_until: Moment | None
    suspended: bool | None
    erase_at: Moment | None


class Terms(TypedDict, total=False):
    role: Role
    rate: float
    dpi: float | None
    mirrored: bool
    groups: Names | None
    exempt: bool


class EventFilter(TypedDict, total=False):
    subject: str | None
    device: str | None
    door: str | None
    operation: str | None
    outcome: str | None
    since: Moment | None
    until: Moment | None
    before: int | None
    latest: bool | None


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


def _sendable(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else value


class Operations(ABC):
    """Each method returns the reply's fields as docs/protocol.md lists them, or raises an EdgedError."""

    @abstractmethod
    def exchange(self, message: dict[str, Any], repeatable: bool = False) -> Reply:
        """Answers one message of the protocol. It is `repeatable` if arriving twice gives the same as once."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, op: str, /, *, repeatable: bool = False, **fields: Any) -> Reply:
        """Any operation, with the protocol's fields. Those that are None are left out."""
        return self._send(op, given(**fields), repeatable)

    def _ask(self, op: str, /, **fields: Any) -> Reply:
        return self.call(op, repeatable=True, **fields)

    def _send(self, op: str, fields: Mapping[str, Any], repeatable: bool) -> Reply:
        message = {name: _sendable(value) for name, value in fields.items()}
        return self.exchange({"v": VERSION, "op": op, **message}, repeatable)

    def ping(self) -> Reply:
        return self._ask("ping")

    def info(self) -> Reply:
        return self._ask("info")

    def enroll(
        self,
        subject: str,
        prints: Prints,
        *,
        mode: Mode = "new",
        allow_duplicate: bool = False,
        min_quality: int | None = None,
        **record: Unpack[Record],
    ) -> Reply:
        """Stores all the prints or none, and returns once they are on disk."""
        options = given(mode=mode, allow_duplicate=allow_duplicate, min_quality=min_quality)
        return self._send("enroll", {"subject": subject, "prints": _all_fields(prints), **options, **record}, True)

    def assess(self, prints: Prints, *, min_quality: int | None = None) -> Reply:
        """How good each print is, and whether together they are enough to enrol. Nothing is stored."""
        return self._ask("assess", prints=_all_fields(prints), min_quality=min_quality)

    def identify(
        self,
        prints: Prints,
        *,
        fpir: float | None = None,
        limit: int | None = None,
        search: Search | None = None,
        groups: Names | None = None,
    ) -> Reply:
        """Who one person's prints belong to. `fpir` is the chance that a stranger matches anyone."""
        return self._ask("identify", prints=_all_fields(prints), fpir=fpir, limit=limit, search=search, groups=groups)

    def verify(self, subject: str, prints: Prints, *, fmr: float | None = None, groups: Names | None = None) -> Reply:
        """Whether the prints are the subject's. `fmr` is the chance that a stranger passes."""
        return self._ask("verify", subject=subject, prints=_all_fields(prints), fmr=fmr, groups=groups)

    def candidates(
        self, print: PrintLike, *, hit_rate: float | None = None, limit: int | None = None, groups: Names | None = None
    ) -> Reply:
        """The likeliest subjects by the index alone, set to keep `hit_rate` of true mates."""
        return self._ask("candidates", print=print_fields(print), hit_rate=hit_rate, limit=limit, groups=groups)

    def classify(self, print: PrintLike) -> Reply:
        return self._ask("classify", print=print_fields(print))

    def enhance(self, print: PrintLike, *, filter: Filter | None = None) -> Reply:
        return self._ask("enhance", print=print_fields(print), filter=filter)

    def get(self, subject: str) -> Reply:
        return self._ask("get", subject=subject)

    def list(
        self,
        *,
        after: str | None = None,
        limit: int | None = None,
        group: str | None = None,
        search: str | None = None,
        records: bool | None = None,
    ) -> Reply:
        return self._ask("list", after=after, limit=limit, group=group, search=search, records=records)

    def subjects(
        self, after: str | None = None, *, group: str | None = None, search: str | None = None
    ) -> Iterator[str]:
        """Every page of `list`."""
        while True:
            page = self.list(after=after, group=group, search=search)
            yield from page["subjects"]
            after = page["next"]
            if after is None:
                return

    def update(self, subject: str, *, rename: str | None = None, **record: Unpack[Record]) -> Reply:
        return self._send("update", {"subject": subject, **given(rename=rename), **record}, rename is None)

    def merge(self, subject: str, into: str) -> Reply:
        """Gives `into` the subject's prints, groups and history. The subject's name goes."""
        return self.call("merge", subject=subject, into=into)

    def remove(self, subject: str, *, finger: int | None = None) -> Reply:
        return self.call("remove", subject=subject, finger=finger)

    def events(
        self,
        *,
        after: int | None = None,
        limit: int | None = None,
        wait_ms: float | None = None,
        **filters: Unpack[EventFilter],
    ) -> Reply:
        """A page of the journal. Its `next` is the next page's `after`."""
        return self._ask("events", after=after, limit=limit, wait_ms=wait_ms, **filters)

    def summary(self, *, since: Moment | None = None) -> Reply:
        """Today's decisions, the gallery's size, and what needs attention."""
        return self._ask("summary", since=since)

    def clock(self) -> Reply:
        """The time that the gallery goes by, and whether the machine's clock has jumped."""
        return self._ask("clock")

    def confirm_clock(self) -> Reply:
        """Takes the machine's clock for right. Whoever is due for erasure by it is erased."""
        return self._ask("confirm_clock")

    def fleet(self) -> Reply:
        """This daemon's part in a fleet, and on the head each door's lag."""
        return self._ask("fleet")

    def keys(self) -> Reply:
        return self._ask("keys")

    def add_key(self, name: str, *, token: bool = False, endpoint: str | None = None, **terms: Unpack[Terms]) -> Reply:
        """The reply holds the only copy of the secret."""
        return self.call("add_key", name=name, token=token, endpoint=endpoint, **terms)

    def update_key(self, name: str, **terms: Unpack[Terms]) -> Reply:
        return self._send("update_key", {"name": name, **terms}, True)

    def revoke_key(self, name: str) -> Reply:
        return self.call("revoke_key", name=name)
