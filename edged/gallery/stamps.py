"""A stamp names all that a stored row of columns depends on, its layout included."""

from functools import cache

from edged.core.arrays import digest
from edged.index.columns import Basis, row_type


def stamp_of(basis: Basis) -> str:
    return _stamp(basis.stamp, basis.cascade.stages)


@cache
def _stamp(basis: str, stages: int) -> str:
    return digest({"basis": basis, "row": str(row_type(stages))})
