"""The cells of an .xlsx, .xls or .ods file as text. A child process reads it, with limits on memory and time."""

import json
import subprocess
import sys
import threading
from pathlib import Path

from edged.api.errors import BadRequestError, TooLargeError

MOST_SECONDS = 30
_SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_ONE_AT_A_TIME = threading.Lock()
"""Keeps several uploads to a daemon from each taking a child's memory."""


def is_workbook(content: bytes) -> bool:
    """Whether the bytes are a workbook's. A file's name does not tell: door systems export text as `.xls`."""
    return content.startswith(_SIGNATURES)


def worksheets(source: Path, content: bytes) -> dict[str, list[list[str]]]:
    """The rows of each visible worksheet, from its first."""
    command = [sys.executable, "-P", "-m", "edged.formats.sheets.workbook_process"]
    try:
        with _ONE_AT_A_TIME:
            done = subprocess.run(command, input=content, capture_output=True, timeout=MOST_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise TooLargeError(f'{source} takes over {MOST_SECONDS} seconds to read. Save it as "CSV UTF-8".') from None
    if done.returncode:
        said = [line for line in done.stderr.decode(errors="replace").splitlines() if not line.startswith("note:")]
        cause = said[-1][:200] if said else f"status {done.returncode}"
        raise BadRequestError(f"{source} is a damaged workbook, or has a cell very far from the others: {cause}")
    reply = json.loads(done.stdout)
    if isinstance(reply, str):
        raise BadRequestError(f"{source} {reply}.")
    return dict(reply)
