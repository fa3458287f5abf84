"""How a command that failed says so, whatever the cause."""

import traceback
from contextlib import suppress

from edged.api.errors import EdgedError, StorageError
from edged.api.wire import error_fields
from edged.cli.output import complain, show_json


class InterruptionError(EdgedError):
    """Ctrl-C. Only the command line has this error."""

    code = "interrupted"


def report(failure: BaseException, json: bool) -> None:
    """Prints the failure, as far as it can: either stream may be the very thing that is broken."""
    error = _described(failure)
    with suppress(OSError):
        if json:
            show_json({"ok": False, "error": error_fields(error)})
    with suppress(OSError):
        if error.reason == "crash":
            traceback.print_exception(failure)
        if not isinstance(failure, BrokenPipeError):  # `edged list | head` needs no remark
            complain(f"edged: {error.message} [{error.code}]")


def _described(failure: BaseException) -> EdgedError:
    match failure:
        case EdgedError(reason="ambiguous_date"):
            failure.message += " Or give --date-order."
            return failure
        case EdgedError():
            return failure
        case KeyboardInterrupt():
            return InterruptionError("Interrupted. What was stored before this is kept.")
        case OSError(strerror=str(cause), filename=name):
            return StorageError(f"{name}: {cause}." if name else f"{cause}.")
        case OSError():
            return StorageError(str(failure))
        case MemoryError():
            return EdgedError("This machine ran out of memory.", reason="memory")
    return EdgedError(f"The command failed with {type(failure).__name__}, which is a bug in edged.", reason="crash")
