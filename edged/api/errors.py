"""The errors that callers see. Each has a stable `code`; docs/protocol.md lists them."""

from typing import Any, ClassVar


class EdgedError(Exception):
    """A refusal with a message for a person. `details` holds `reason`, `print` and other fields for programs."""

    code: ClassVar[str] = "internal"

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.details = details

    @property
    def reason(self) -> str | None:
        """Tells apart the causes of one code, where it has several."""
        return self.details.get("reason")


class BadRequestError(EdgedError):
    code = "bad_request"


class UnreadableError(EdgedError):
    code = "unreadable"


class TooLargeError(EdgedError):
    code = "too_large"


class PoorQualityError(EdgedError):
    code = "poor_quality"


class ExistsError(EdgedError):
    code = "exists"


class DuplicateError(EdgedError):
    code = "duplicate"


class MismatchError(EdgedError):
    code = "mismatch"


class NotFoundError(EdgedError):
    code = "not_found"


class ForbiddenError(EdgedError):
    code = "forbidden"


class BusyError(EdgedError):
    code = "busy"


class StorageError(EdgedError):
    code = "storage"


class UnavailableError(EdgedError):
    """Raised by the client alone: no daemon answered."""

    code = "unavailable"
