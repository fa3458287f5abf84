"""Planned FFTW transforms, kept for each thread, with their wisdom saved between runs."""

import contextlib
import functools
import importlib
import os
import sys
import threading
from pathlib import Path
from typing import Any, Literal

from edged.api.durable import replace_file

Kind = Literal["forward", "backward", "real_forward", "real_backward"]

_PLANS_KEPT = 32
"""Number of plans kept for each thread. Whole-image filters plan by image size, which callers choose."""
_WORTH_MEASURING = 64 * 64
"""Largest transform that is planned by measuring. For larger ones that takes seconds, and their sizes rarely repeat."""

_DASK = "dask.array.fft"

_thread = threading.local()
_planning = threading.Lock()


def _without_dask(name: str) -> Any:
    """pyFFTW would load Dask's arrays wherever they are installed, which takes a tenth of a daemon's start."""
    if _DASK in sys.modules:
        return importlib.import_module(name)
    sys.modules[_DASK] = None  # type: ignore[assignment]
    try:
        return importlib.import_module(name)
    finally:
        del sys.modules[_DASK]


pyfftw = _without_dask("pyfftw")


def plan(shape: tuple[int, ...], kind: Kind) -> Any:
    """This thread's single-precision `pyfftw.FFTW` over the last two axes of images of `shape`.

    Fill `input_array`, call `execute()` and read `output_array`. Nothing is normalised, and the input may be destroyed.
    """
    if not hasattr(_thread, "plan"):
        _thread.plan = functools.lru_cache(_PLANS_KEPT)(_new_plan)
    return _thread.plan(shape, kind)


def _new_plan(shape: tuple[int, ...], kind: Kind) -> Any:
    real = kind.startswith("real")
    image = pyfftw.empty_aligned(shape, "float32" if real else "complex64")
    spectrum = pyfftw.empty_aligned((*shape[:-1], shape[-1] // 2 + 1) if real else shape, "complex64")
    arrays, direction = ((image, spectrum), "FORWARD") if kind.endswith("forward") else ((spectrum, image), "BACKWARD")
    measured = shape[-1] * shape[-2] <= _WORTH_MEASURING
    flags = ("FFTW_MEASURE" if measured else "FFTW_ESTIMATE", "FFTW_DESTROY_INPUT")
    with _planning:
        _load_wisdom()
        known = pyfftw.export_wisdom()
        transform = pyfftw.FFTW(*arrays, axes=(-2, -1), direction=f"FFTW_{direction}", flags=flags)
        if measured and pyfftw.export_wisdom() != known:
            _save_wisdom()
    transform.input_array[:] = 0
    return transform


def _wisdom_file() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "edged", "fftw-wisdom")  # noqa: PTH111


@functools.cache
def _load_wisdom() -> None:
    with contextlib.suppress(OSError):
        pyfftw.import_wisdom((b"", _wisdom_file().read_bytes(), b""))


def _save_wisdom() -> None:
    """Wisdom only saves time, so a cache folder that cannot be written is no error."""
    path = _wisdom_file()
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, pyfftw.export_wisdom()[1])
