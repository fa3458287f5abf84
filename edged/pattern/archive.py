"""Fitted arrays as the bytes of an .npz file, which is how the package and a gallery both keep them."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edged.api.errors import BadRequestError
from edged.core.arrays import read_arrays
from edged.model import FOLDER


def shipped(name: str) -> bytes:
    return (FOLDER / f"{name}.npz").read_bytes()


def packed(arrays: dict[str, Any]) -> bytes:
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


@contextmanager
def opened(data: bytes, what: str) -> Iterator[dict[str, NDArray[Any]]]:
    """The arrays in `data`. A fault in reading them, or in building an object from them, is a BadRequestError."""
    try:
        arrays = read_arrays(data)
        require(all(np.isfinite(a).all() for a in arrays.values() if a.dtype.kind == "f"), "numbers must be finite")
        yield arrays
    except (
        zipfile.BadZipFile,
        EOFError,
        LookupError,
        MemoryError,
        RuntimeError,
        OSError,
        TypeError,
        ValueError,
    ) as error:
        raise BadRequestError(f"These bytes are not a fitted {what}: {error}", reason="damaged_model") from error


def require(holds: bool | np.bool_, rule: str) -> None:
    """Kernels do not check their bounds, so fitted objects check their shapes."""
    if not holds:
        raise ValueError(rule)
