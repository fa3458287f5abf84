"""How every numba kernel is compiled."""

import functools
import inspect
import logging
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event, serialize
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic

from edged.core.nesting import Kernel

Function = TypeVar("Function", bound=Callable[..., Any])

# All of fastmath except the promises that there are no NaNs or infinities.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, to run without the GIL.

    numba's cache notices changes to the kernel's own file only. The files of imported kernels, which it compiles in,
    are therefore made part of its name in the cache. Constants are not: pass tuned ones from elsewhere as arguments.
    """
    if imported := _imported_sources(function):
        function.__qualname__ += f"_{zlib.crc32(b''.join(Path(name).read_bytes() for name in sorted(imported))):x}"
    compiled: Any = numba.njit(**_OPTIONS)(function)
    if isinstance(compiled, Dispatcher):
        compiled.__class__ = Kernel
    with suppress(RuntimeError):  # no cache folder is writable
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


class _Cache(caching.FunctionCache):
    """A cache that only ever saves time. numba syncs none of its files, so a power cut can leave anything in them."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        self._cache_file.__class__ = _CheckedFiles

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)  # type: ignore[no-untyped-call]
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()  # type: ignore[no-untyped-call]
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]
        except Exception as error:
            _warn_once(f"Compiled kernels cannot be cached ({getattr(error, 'strerror', 'a damaged file')}).")


class _CheckedFiles(caching.IndexDataCacheFile):
    """Checksummed files: damaged machine code still unpickles, and after a failed write the index names old code."""

    def save(self, key: Any, data: Any) -> None:
        body = serialize.dumps((self._source_stamp, key, data))  # type: ignore[no-untyped-call]
        super().save(key, (zlib.crc32(body), body))  # type: ignore[no-untyped-call]

    def load(self, key: Any) -> Any:
        match super().load(key):  # type: ignore[no-untyped-call]
            case (int(checksum), bytes(body)) if zlib.crc32(body) == checksum:
                stamp, saved_key, data = pickle.loads(body)
                return data if (stamp, saved_key) == (self._source_stamp, key) else None
        return None


class _Announcer(event.Listener):
    """Explains the wait of a first run. numba tells it only of what the cache lacks."""

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith("edged."):
            _warn_once("edged is compiling kernels for this machine, which it does only once.")

    def on_end(self, compilation: Any) -> None:
        pass


@functools.cache
def _warn_once(message: str) -> None:
    logging.getLogger("edged").warning(message)


event.register("numba:compile", _Announcer())  # type: ignore[no-untyped-call]


def _imported_sources(function: Callable[..., Any]) -> set[str]:
    compiled_in = (
        inspect.unwrap(value) for value in function.__globals__.values() if isinstance(value, Dispatcher | _Intrinsic)
    )
    imported = {each.__code__.co_filename: each for each in compiled_in if each.__module__ != function.__module__}
    return set(imported).union(*map(_imported_sources, imported.values()))
