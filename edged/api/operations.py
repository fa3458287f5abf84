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
    cards: Names | None
    pin: str | None
    duress_finger: int | None


class Terms(TypedDict, total=False):
    role: Role
    rate: float
    dpi: float | None
    mirrored: bool
    groups: Names | None
    exempt: bool
    factors: Names


class SubjectFilter(TypedDict, total=False):
    group: str | None
    search: str | None
    card: str | None
    without_prints: bool | None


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


def _all_fields(prints: "Prints | None") -> list[dict[str, Any]] | None:
    if prints is None:
        return None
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
        prints: "Prints | None" = None,
        *,
        mode: Mode = "new",
        allow_duplicate: bool = False,
        min_quality: int | None = None,
        **record: Unpack[Record],
    ) -> Reply:
        """Stores all the prints or none, and returns once they are on disk. Without prints it stores the record."""
        options = given(mode=mode, allow_duplicate=allow_duplicate, min_quality=min_quality)
        fields = {"subject": subject, **given(prints=_all_fields(prints)), **options, **record}
        return self._send("enroll", fields, "pin" not in record)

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

    def admit(
        self,
        prints: "Prints | None" = None,
        *,
        card: str | None = None,
        pin: str | None = None,
        groups: Names | None = None,
        factors: Names | None = None,
    ) -> Reply:
        """Whether whoever shows these may pass. With a card, the prints are compared with its holder's alone."""
        fields = given(prints=_all_fields(prints), card=card, pin=pin, groups=groups, factors=factors)
        return self._send("admit", fields, pin is None)

    def explain(self, subject: str, device: str, *, at: Moment | None = None) -> Reply:
        """Whether the subject would pass at a device, now or at another time, and by which rule."""
        return self._ask("explain", subject=subject, device=device, at=at)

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
        records: bool | None = None,
        **filters: Unpack[SubjectFilter],
    ) -> Reply:
        return self._ask("list", after=after, limit=limit, records=records, **filters)

    def subjects(self, after: str | None = None, **filters: Unpack[SubjectFilter]) -> Iterator[str]:
        """Every page of `list`."""
        while True:
            page = self.list(after=after, **filters)
            yield from page["subjects"]
            after = page["next"]
            if after is None:
                return

    def update(self, subject: str, *, rename: str | None = None, **record: Unpack[Record]) -> Reply:
        return self._send("update", {"subject": subject, **given(rename=rename), **record}, rename is None)

    def merge(self, subject: str, into: str) -> Reply:
        """Gives `into` the subject's prints, groups and history. The subject's name goes."""
        return self.call("merge", subject=subject, into=into)

    def remove(self, subject: str, *, finger: int | None = None, prints_only: bool | None = None) -> Reply:
        """Erases the subject. With `finger` or `prints_only`, their record and history stay."""
        return self.call("remove", subject=subject, finger=finger, prints_only=prints_only)

    def unlock_pin(self, subject: str) -> Reply:
        """Forgets the wrong guesses at the subject's PIN, on a fleet's doors too."""
        return self._ask("unlock_pin", subject=subject)

    def set_group(self, group: str, hours: str | None, *, country: str | None = None) -> Reply:
        """Sets a group's hours, such as "Mo-Fr 07:00-19:00; PH off". None is always."""
        return self._send("set_group", {"group": group, "hours": hours, **given(country=country)}, True)

    def groups(self) -> Reply:
        return self._ask("groups")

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
