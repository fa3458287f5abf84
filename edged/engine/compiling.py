"""Has child processes compile the kernels, so that two cores share the work and the compiler's memory is given back.

Run as a program, it is one of those children.
"""

import functools
import gc
import subprocess
import sys
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event

from edged.core.cores import CORES
from edged.engine.warming import TRIALS
from edged.index.columns import Basis


class _Delegate(event.Listener):
    """Starts the children when numba reports a kernel that the cache lacks. That kernel is still compiled here."""

    def on_start(self, compilation: Any) -> None:
        kernel = compilation.data["dispatcher"]
        if kernel.py_func.__module__.startswith("edged.") and kernel.stats.cache_path:
            _fill_cache()

    def on_end(self, compilation: Any) -> None:
        pass


def compiled_apart() -> AbstractContextManager[object]:
    context: AbstractContextManager[object] = event.install_listener("numba:compile", _Delegate())
    return context


@functools.cache
def _fill_cache() -> None:
    """Runs two children from opposite ends of the trials. What they fail to compile fails here, with its error."""
    commands = [[sys.executable, "-P", "-m", __name__, step] for step in ("1", "-1")[:CORES]]
    children = [subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for command in commands]
    for child in children:
        child.wait()


if __name__ == "__main__":
    gc.freeze()
    gc.set_threshold(50_000)  # the compiler makes millions of objects, and collecting often takes a tenth of its time
    for trial in TRIALS[:: int(sys.argv[1])]:
        trial(Basis.default())
