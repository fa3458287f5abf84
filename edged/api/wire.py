"""What both ends of a connection agree on. Light enough for the client and `edged --help` to import."""

from typing import Any, Literal, TypeAlias

from edged.api.errors import EdgedError, TooLargeError

VERSION = 1
DEFAULT_TIMEOUT_MS = 5000
DEFAULT_FPIR = 0.001
DEFAULT_FMR = 0.00001
DEFAULT_RATE = 10.0
"""Requests a second from one device: more than people at a scanner can present."""
MOST_ID_LENGTH = 255
LEAST_DPI = 100
MOST_DPI = 5000
MOST_REQUEST_BYTES = 32 * 2**20
"""Most bytes in a request: room for ten uncompressed rolled prints at 1000 dpi."""

Mode: TypeAlias = Literal["new", "add", "replace", "replace_fingers", "replace_all"]
Grouping: TypeAlias = Literal["stated", "folder", "names"]
Search: TypeAlias = Literal["cascade", "exhaustive"]
Filter: TypeAlias = Literal["contextual", "localized", "directional10", "directional6"]
Role: TypeAlias = Literal["scanner", "examiner", "enroller", "operator"]
Denial: TypeAlias = Literal["suspended", "expired", "not_yet_valid", "outside_hours", "more_needed", "locked"]
Reply: TypeAlias = dict[str, Any]

ERRORS = {EdgedError.code: EdgedError} | {kind.code: kind for kind in EdgedError.__subclasses__()}


def error_fields(error: EdgedError) -> dict[str, Any]:
    return {"code": error.code, "message": error.message, **error.details}


def error_from(fields: dict[str, Any]) -> EdgedError:
    details = {name: value for name, value in fields.items() if name != "code"}
    return ERRORS.get(fields["code"], EdgedError)(**details)


def echo_of(request: dict[str, Any]) -> Reply:
    """The fields that its reply repeats. Even a request that is refused gets its id back, if that is one."""
    own = request.get("id")
    valid = type(own) is int or (isinstance(own, str | bytes) and len(own) <= MOST_ID_LENGTH)
    return {"id": own} if valid else {}


def check_size(request_bytes: int) -> None:
    if request_bytes > MOST_REQUEST_BYTES:
        raise TooLargeError(f"A request holds at most {MOST_REQUEST_BYTES >> 20} MiB.", reason="too_many_bytes")
