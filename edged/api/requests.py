"""The requests. docs/protocol.md describes them, and edged/service/table.py says who may send each."""

import hashlib
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from edged.api.factors import DEFAULT_FACTORS
from edged.api.faults import refusal
from edged.api.fields import (
    MOST_SUBJECT_BYTES,
    Among,
    Card,
    Cards,
    Combinations,
    Country,
    Details,
    DeviceName,
    Digest,
    Dpi,
    Finger,
    FingerOrSlap,
    Group,
    Groups,
    HoursText,
    Limit,
    Pin,
    Position,
    Quality,
    Rate,
    Side,
    Subject,
    SubjectId,
    Time,
    Word,
)
from edged.api.wire import (
    DEFAULT_FMR,
    DEFAULT_FPIR,
    DEFAULT_RATE,
    DEFAULT_TIMEOUT_MS,
    MOST_ID_LENGTH,
    Filter,
    Grouping,
    Mode,
    Role,
    Search,
)
from edged.core.template import DPI

MOST_PROBES = 10
MOST_ENROLLED = 100
"""Most prints in one enrolment: ten impressions of ten fingers."""
MOST_WAIT_MS = 60_000


class Message(BaseModel):
    # A command sends one or two kinds of request, so each is built on first use.
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False, defer_build=True)


MessageT = TypeVar("MessageT", bound=Message)


def validated(kind: type[MessageT], fields: Mapping[str, Any]) -> MessageT:
    """Raises BadRequestError or TooLargeError, naming the first fault."""
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise refusal(error) from None


class Print(Message):
    data: bytes = Field(repr=False)
    dpi: Dpi | None = None
    default_dpi: Dpi = DPI
    """Used when neither `dpi` nor the file states a resolution."""
    width: Side | None = None
    height: Side | None = None
    finger: FingerOrSlap = 0
    mirrored: bool = False

    @field_validator("data", mode="before")
    @classmethod
    def refuse_text(cls, data: object) -> object:
        if isinstance(data, str):
            raise ValueError("it is text, perhaps base64 or a file name; send the file's bytes as msgpack bin")
        return data

    @property
    def digest(self) -> str:
        """Tells a print that is sent again from a new impression."""
        digest = hashlib.sha256(self.data)
        digest.update(repr((float(self.dpi or 0), self.width, self.height, self.finger, self.mirrored)).encode())
        return digest.hexdigest()[:32]


class Extracted(Message):
    """One finger of a print, extracted elsewhere by `edged.engine.prints.probes.prepare`."""

    template: bytes = Field(repr=False)
    finger: Finger = 0
    digest: Digest
    """The digest of the Print that it was extracted from."""


class AdoptedPrint(Message):
    """A print as another gallery keeps it."""

    template: bytes = Field(repr=False)
    finger: Finger
    cluster: Annotated[int, Field(ge=0, lt=2**31)]
    quality: Quality
    digest: Annotated[str, Field(max_length=32)]
    extractor: Annotated[str, Field(max_length=64)]
    impression: Annotated[int, Field(ge=0, le=255)]


Probes = Annotated[list[Print], Field(min_length=1, max_length=MOST_PROBES)]
Presses = Annotated[list[Print], Field(min_length=1, max_length=MOST_ENROLLED)]


class Request(Message):
    op: str = ""
    v: Literal[1] = 1
    id: int | Annotated[str | bytes, Field(max_length=MOST_ID_LENGTH)] | None = None
    timeout_ms: Annotated[float, Field(gt=0)] = DEFAULT_TIMEOUT_MS


class About(Request):
    subject: Subject


class RecordFields(About):
    """A field that is absent is kept, and nil clears one."""

    groups: Groups | None = None
    details: Details | None = None
    valid_from: Time | None = None
    valid_until: Time | None = None
    suspended: bool | None = None
    erase_at: Time | None = None
    cards: Cards | None = None
    duress_finger: Annotated[int, Field(ge=1, le=10)] | None = None


class Edit(RecordFields):
    pin: Pin | None = Field(None, repr=False)
    from_file: bool = False
    """The fields are a sheet's cells, which may be out of date. `details` then leaves the other details alone."""
    reinstate: bool = False
    """The fields may give back a group or a date that was withdrawn here, and end a suspension."""


class Enrolment(Edit):
    mode: Mode = "new"
    allow_duplicate: bool = False
    min_quality: Quality = 0
    grouping: Grouping = "stated"
    removed_too: bool = False
    """With `from_file`: a name or a print that was removed here may come back."""


class Enroll(Enrolment):
    prints: Presses | None = None
    """Absent for a subject who has none. An empty list is refused, since it may be a capture that failed."""


class Store(Enrolment):
    """The second half of `enroll`, for bulk enrolment, which extracts on other cores or machines."""

    prints: Annotated[list[Extracted], Field(max_length=MOST_ENROLLED)]


class Adopt(RecordFields):
    """A subject of another gallery, with their whole record. Without `prints` it only updates one who is here."""

    subject_id: SubjectId
    enrolled_at: Time
    changed_at: Time
    distinct: Annotated[list[SubjectId], Field(max_length=1000)] = []
    prints: Annotated[list[AdoptedPrint], Field(max_length=MOST_ENROLLED)] | None = None
    pin_hash: Annotated[bytes, Field(max_length=128, repr=False)] = b""
    suffix: Annotated[str, Field(max_length=MOST_SUBJECT_BYTES)] = ""
    also_groups: Groups = []
    """Further groups for a subject who is new here."""
    allow_duplicate: bool = False
    removed_too: bool = False
    reinstate: bool = False
    dry_run: bool = False


class AdoptRemoval(Request):
    """A subject whom another gallery has removed, or merged into one that it still has."""

    subject_id: SubjectId
    into_id: SubjectId | None = None
    same_ids: Annotated[list[SubjectId], Field(max_length=1000)]
    """All the ids that were one subject at the source in the end."""
    dry_run: bool = False


class Assess(Request):
    prints: Presses
    min_quality: Quality = 0


class Identify(Request):
    prints: Probes
    fpir: Rate = DEFAULT_FPIR
    limit: Limit = 10
    search: Search = "cascade"
    groups: Among | None = None


class Verify(About):
    prints: Probes
    fmr: Rate = DEFAULT_FMR
    groups: Among | None = None


class Admit(Request):
    prints: Probes | None = None
    card: Card | None = Field(None, repr=False)
    pin: Annotated[str, Field(max_length=64)] | None = Field(None, repr=False)
    """Whatever was typed. Text that is no PIN is a wrong one."""
    groups: Among | None = None
    factors: Combinations | None = None
    """For an operator: the combinations to accept in place of its own."""
    fpir: Rate = DEFAULT_FPIR
    fmr: Rate = DEFAULT_FMR

    @model_validator(mode="after")
    def shows_something(self) -> Self:
        if not (self.prints or self.card or self.pin):
            raise ValueError("give any of `prints`, `card` and `pin`")
        return self


class Explain(About):
    device: DeviceName
    at: Time | None = None


class SetGroup(Request):
    group: Group
    hours: HoursText | None
    """Nil is always. It must be stated, so that no slip lifts a group's hours."""
    country: Country | None = None


class Candidates(Request):
    print: Print
    hit_rate: Annotated[float, Field(gt=0, le=1)] = 0.99
    limit: Limit = 100
    groups: Among | None = None


class Classify(Request):
    print: Print


class Enhance(Request):
    print: Print
    filter: Filter = "contextual"


class List(Request):
    after: Subject | None = None
    limit: Limit = 1000
    group: Group | None = None
    search: Word | None = None
    card: Card | None = None
    without_prints: bool = False
    records: bool = False


class Update(Edit):
    rename: Subject | None = None


class WasRemoved(About):
    digests: Annotated[list[Digest], Field(max_length=MOST_ENROLLED)] = []


class Merge(About):
    into: Subject


class Remove(About):
    finger: Finger | None = None
    prints_only: bool = False


class Events(Request):
    after: Position = 0
    before: Position | None = None
    latest: bool = False
    limit: Limit = 1000
    subject: Subject | None = None
    device: Word | None = None
    door: Word | None = None
    operation: Word | None = None
    outcome: Word | None = None
    since: Time | None = None
    until: Time | None = None
    wait_ms: Annotated[float, Field(ge=0, le=MOST_WAIT_MS)] = 0


class Summary(Request):
    since: Time | None = None


class Install(Request):
    classifier: bytes | None = Field(None, repr=False)
    cascade: bytes | None = Field(None, repr=False)
    reset: bool = False


class Terms(Message):
    """What a key or token may do."""

    role: Role = "scanner"
    rate: Annotated[float, Field(gt=0)] = DEFAULT_RATE
    """Requests a second."""
    dpi: Dpi | None = None
    mirrored: bool = False
    groups: Among | None = None
    exempt: bool = False
    """The device's misses do not raise its threshold."""
    factors: Combinations = list(DEFAULT_FACTORS)


class Named(Request):
    name: DeviceName


class AddKey(Named, Terms):
    token: bool = False
    endpoint: Word | None = None


class UpdateKey(Named, Terms):
    """A field that is absent is kept."""
