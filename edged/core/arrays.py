"""Named arrays, as every fitted part is kept: an `.npz` file without pickles."""

import hashlib
import io
from typing import Any, TypeAlias

import numpy as np

Arrays: TypeAlias = dict[str, Any]


def read_arrays(data: bytes) -> Arrays:
    with np.lib.npyio.NpzFile(io.BytesIO(data)) as file:
        return {name: np.asarray(file[name]) for name in file.files}


def digest(*parts: Arrays) -> str:
    """Names the numbers themselves. A file's bytes also depend on the zip library that wrote them."""
    hashed = hashlib.sha256()
    for arrays in parts:
        for name, array in sorted(arrays.items()):
            array = np.asarray(array)
            hashed.update(f"{name} {array.dtype.str} {array.shape}".encode())
            hashed.update(array.tobytes())
    return hashed.hexdigest()[:12]
