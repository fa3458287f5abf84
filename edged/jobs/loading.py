"""From the rows of a folder or a manifest to prints, for every job that extracts files."""

from typing import Any

from edged.api.errors import EdgedError
from edged.api.requests import Print, validated
from edged.formats.sheets.manifest import Row

FILES_A_TASK = 16
"""Files in one task: enough work to hide what it costs to send a task to another process."""


def load(row: Row, defaults: dict[str, Any]) -> Print | EdgedError:
    """The row's print, or why it cannot be had, since one bad file ends no job. `defaults` fill the row's gaps."""
    try:
        return validated(Print, defaults | row.print())
    except EdgedError as error:
        return error.with_traceback(None)
