"""The fitted weights that ship in this folder. docs/model.md says how each is rebuilt."""

from pathlib import Path

from edged.core.arrays import Arrays, read_arrays

FOLDER = Path(__file__).parent


def load_arrays(name: str) -> Arrays:
    return read_arrays((FOLDER / f"{name}.npz").read_bytes())
