"""The `edged` command. Each module imports what is heavy inside its function, so that the light commands start fast."""

import gc
import os
import sys
from collections.abc import Sequence
from itertools import takewhile

from edged.cli.failure import report
from edged.cli.output import ERROR_EXIT

YOUNG_OBJECTS = 20_000
"""Allocations between two garbage collections. With Python's 700, collecting takes a tenth of a start."""


def run(arguments: Sequence[str]) -> int:
    """Runs one command, and returns its exit status."""
    try:
        # Imported here, so that a broken installation too exits as an error and not as "no match".
        from edged.cli.commands import invoke

        status = invoke(arguments)
        sys.stdout.flush()
    except BaseException as failure:
        report(failure, json="--json" in takewhile("--".__ne__, arguments))
        return ERROR_EXIT
    return status


def single_threaded() -> None:
    """Requests and jobs are spread over the cores whole, so a pool of threads inside each one would only contend.

    It works only before numpy and OpenCV are imported.
    """
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(variable, "1")


def main() -> None:
    single_threaded()
    gc.set_threshold(YOUNG_OBJECTS)
    os.umask(0o077)
    nowhere = open(os.devnull, "w")  # noqa: PTH123, SIM115 (it stands in for a closed stream until the process ends)
    sys.stdout, sys.stderr = sys.stdout or nowhere, sys.stderr or nowhere
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # for names that the locale lacks
    status = run(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python would try again as it ends, and exit with 120
            os.dup2(nowhere.fileno(), stream.fileno())
    sys.exit(status)
