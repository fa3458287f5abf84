"""The requests, defined once for the daemon and the engine. docs/protocol.md describes them and their replies."""

import hashlib
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator

from edged.api.errors import BadRequestError, EdgedError, TooLargeError
from edged.api.wire import DEFAULT_FMR, DEFAULT_FPIR, DEFAULT_TIMEOUT_MS, LEAST_DPI, MOST_DPI, Filter, Mode, Search
from edged.core.template import DPI

MOST_PROBES = 10
MOST_ENROLLED = 100
"""Prints in one enrolment: ten impressions of ten fingers."""
MOST_LISTED = 10_000
MOST_SUBJECT_BYTES = 255
MOST_ID_LENGTH = 255


def subject_name(text: str) -> str:
    """The one spelling under which a name is stored, so that composed and decomposed letters are one subject."""
    name = unicodedata.normalize("NFC", text)
    if not 1 <= len(name.encode()) <= MOST_SUBJECT_BYTES:
        raise ValueError(f"a subject is 1 to {MOST_SUBJECT_BYTES} bytes of UTF-8")
    if any(unicodedata.category(letter) == "Cc" for letter in name):
        raise ValueError("a subject has no control characters")
    return name


Subject = Annotated[str, Field(max_length=4 * MOST_SUBJECT_BYTES), AfterValidator(subject_name)]
Finger = Annotated[int, Field(ge=0, le=10)]
Dpi = Annotated[float, Field(ge=LEAST_DPI, le=MOST_DPI)]
Rate = Annotated[float, Field(gt=0, lt=1)]
Limit = Annotated[int, Field(ge=1, le=MOST_LISTED)]
Side = Annotated[int, Field(ge=1)]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


MessageT = TypeVar("MessageT", bound=Message)


class Print(Message):
    data: bytes = Field(repr=False)
    dpi: Dpi | None = None
    default_dpi: Dpi = DPI
    """Used when neither `dpi` nor the file states a resolution."""
    width: Side | None = None
    height: Side | None = None
    finger: Finger = 0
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
    """One finger of a print, extracted elsewhere by `edged.engine.prepare`."""

    template: bytes = Field(repr=False)
    finger: Finger = 0
    digest: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    """That of the Print which it came from."""


Probes = Annotated[list[Print], Field(min_length=1, max_length=MOST_PROBES)]


class Request(Message):
    op: str
    v: Literal[1] = 1
    id: int | Annotated[str | bytes, Field(max_length=MOST_ID_LENGTH)] | None = None
    timeout_ms: Annotated[float, Field(gt=0)] = DEFAULT_TIMEOUT_MS


class Ping(Request):
    op: Literal["ping"] = "ping"


class Info(Request):
    op: Literal["info"] = "info"


class Enrolment(Request):
    subject: Subject
    mode: Mode = "new"
    allow_duplicate: bool = False


class Enroll(Enrolment):
    op: Literal["enroll"] = "enroll"
    prints: Annotated[list[Print], Field(min_length=1, max_length=MOST_ENROLLED)]


class Store(Enrolment):
    """The second half of `enroll`, for bulk enrolment, which extracts on other cores or machines."""

    op: Literal["store"] = "store"
    prints: Annotated[list[Extracted], Field(min_length=1, max_length=MOST_ENROLLED)]


class Identify(Request):
    op: Literal["identify"] = "identify"
    prints: Probes
    fpir: Rate = DEFAULT_FPIR
    limit: Limit = 10
    search: Search = "cascade"


class Verify(Request):
    op: Literal["verify"] = "verify"
    subject: Subject
    prints: Probes
    fmr: Rate = DEFAULT_FMR


class Candidates(Request):
    op: Literal["candidates"] = "candidates"
    print: Print
    hit_rate: Annotated[float, Field(gt=0, le=1)] = 0.99
    limit: Limit = 100


class Classify(Request):
    op: Literal["classify"] = "classify"
    print: Print


class Enhance(Request):
    op: Literal["enhance"] = "enhance"
    print: Print
    filter: Filter = "contextual"


class Get(Request):
    op: Literal["get"] = "get"
    subject: Subject


class List(Request):
    op: Literal["list"] = "list"
    after: Subject | None = None
    limit: Limit = 1000


class Remove(Request):
    op: Literal["remove"] = "remove"
    subject: Subject
    finger: Finger | None = None


class Templates(Request):
    op: Literal["templates"] = "templates"
    subject: Subject


class Fitted(Request):
    op: Literal["fitted"] = "fitted"


class Install(Request):
    op: Literal["install"] = "install"
    classifier: bytes | None = Field(None, repr=False)
    cascade: bytes | None = Field(None, repr=False)


AnyRequest = (
    Ping
    | Info
    | Enroll
    | Store
    | Identify
    | Verify
    | Candidates
    | Classify
    | Enhance
    | Get
    | List
    | Remove
    | Templates
    | Fitted
    | Install
)

REQUESTS: dict[str, type[Request]] = {kind.model_fields["op"].default: kind for kind in get_args(AnyRequest)}


def parse(message: Mapping[str, Any]) -> Request:
    """The request in a decoded message. Raises BadRequestError or TooLargeError, naming the first fault."""
    op = message.get("op")
    if not isinstance(op, str) or op not in REQUESTS:
        raise BadRequestError(f"op must be one of {', '.join(REQUESTS)}.", reason="unknown_op")
    return validated(REQUESTS[op], message)


def validated(kind: type[MessageT], fields: Mapping[str, Any]) -> MessageT:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise _refusal(error) from None


def _refusal(error: ValidationError) -> EdgedError:
    # A misspelt field is also a missing one, and the misspelling is the news.
    fault = min(error.errors(include_input=False), key=lambda fault: fault["type"] != "extra_forbidden")
    field = ".".join(map(str, fault["loc"]))[:80]
    details: dict[str, Any] = {}
    match fault["loc"]:
        case ("prints", int(index), *_):
            details["print"] = index
        case ("print", _, *_):
            details["print"] = 0
    if fault["type"] == "extra_forbidden":
        return BadRequestError(f"Unknown field {field!r}.", reason="unknown_field", **details)
    message = f"{field}: {fault['msg'].removeprefix('Value error, ')}."
    if fault["type"] == "too_long" and field == "prints":
        return TooLargeError(message, reason="too_many_prints")
    return BadRequestError(message, reason="invalid_field", **details)
