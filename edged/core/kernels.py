"""How every numba kernel is compiled."""

import functools
import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.dispatcher import Dispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

# All of fastmath except the promises that there are no NaNs or infinities.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, to run without the GIL.

    numba's cache notices changes to the kernel's own file only. The files of imported kernels, which it compiles in,
    are therefore made part of its name in the cache. Constants are not: pass tuned ones from elsewhere as arguments.
    """
    if imported := _imported_sources(function):
        function.__qualname__ += f"_{zlib.crc32(b''.join(Path(name).read_bytes() for name in sorted(imported))):x}"
    options: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no cache folder is writable
        return cast(Function, numba.njit(**options)(function))


class _Announcer(event.Listener):
    """Explains the wait of a first run. numba tells it only of what the cache lacks."""

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith("edged."):
            _announce()

    def on_end(self, compilation: Any) -> None:
        pass


@functools.cache
def _announce() -> None:
    logging.getLogger("edged").warning("edged is compiling kernels for this machine, which can take a minute.")


event.register("numba:compile", _Announcer())  # type: ignore[no-untyped-call]


def _imported_sources(function: Callable[..., Any]) -> set[str]:
    imported = {
        value.py_func.__code__.co_filename: value.py_func
        for value in function.__globals__.values()
        if isinstance(value, Dispatcher) and value.py_func.__module__ != function.__module__
    }
    return set(imported).union(*map(_imported_sources, imported.values()))
