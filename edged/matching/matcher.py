"""Scores of one probe against stored records: pair the minutiae, verify the promising pairings, calibrate."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edged.core.kernels import kernel
from edged.core.record import Bytes, view
from edged.core.template import Floats
from edged.matching.calibration import KINDS, Scorer
from edged.matching.pairing import Indices, pair_up, similarities
from edged.matching.verification import EVIDENCE, align, gather
from edged.model import load_arrays

_CHUNK = 512
"""Records joined in memory at a time."""


@dataclass(frozen=True, eq=False)
class Matcher:
    scorers: tuple[Scorer, ...]
    """In the order of KINDS."""

    @staticmethod
    @functools.cache
    def default() -> "Matcher":
        arrays = load_arrays("scores")
        return Matcher(tuple(Scorer.load(arrays, kind) for kind in KINDS))

    def scores(self, probe: bytes, records: Sequence[bytes]) -> Floats:
        """Each is -10 log10 of the false match rate, and depends on its pair alone."""
        gates = np.array([scorer.gate for scorer in self.scorers], np.float32)
        result = np.empty(len(records), np.float32)
        for start in range(0, len(records), _CHUNK):
            kinds, strengths, evidence, qualities = examine(probe, records[start : start + _CHUNK], gates)
            for kind in set(kinds.tolist()):
                chosen = kinds == kind
                scorer = self.scorers[kind]
                result[start : start + _CHUNK][chosen] = scorer(strengths[chosen], evidence[chosen], qualities[chosen])
        return result


def pairs(probe: bytes, record: bytes) -> Indices:
    """(count, 2): the paired minutiae, as indices into the probe's and the record's."""
    first, second = view(np.frombuffer(probe, np.uint8)), view(np.frombuffer(record, np.uint8))
    similarity = similarities(first.descriptors, second.descriptors)
    pairing = pair_up(first.minutiae, second.minutiae, similarity)
    return align(first.minutiae, second.minutiae, pairing.pairs, similarity)[0]


def examine(probe: bytes, records: Sequence[bytes], gates: Floats) -> tuple[Indices, Floats, Floats, Indices]:
    """Each pair's kind, pairing strength, evidence (if the strength reaches its kind's gate) and poorer quality."""
    bounds = np.cumsum([0, *map(len, records)])
    return _examine(np.frombuffer(probe, np.uint8), np.frombuffer(b"".join(records), np.uint8), bounds, gates)


@kernel
def _examine(probe: Bytes, records: Bytes, bounds: Indices, gates: Floats) -> tuple[Indices, Floats, Floats, Indices]:
    count = len(bounds) - 1
    kinds = np.empty(count, np.intp)
    qualities = np.empty(count, np.intp)
    strengths = np.empty(count, np.float32)
    evidence = np.zeros((count, EVIDENCE), np.float32)
    own = view(probe)
    for index in range(count):
        other = view(records[bounds[index] : bounds[index + 1]])
        kinds[index] = 2 - own.has_ridges - other.has_ridges
        qualities[index] = min(own.quality, other.quality)
        first, second = (other, own) if _leads(records[bounds[index] : bounds[index + 1]], probe) else (own, other)
        similarity = similarities(first.descriptors, second.descriptors)
        pairing = pair_up(first.minutiae, second.minutiae, similarity)
        strengths[index] = pairing.strength
        if strengths[index] >= gates[kinds[index]]:
            evidence[index] = gather(first, second, pairing, similarity)
    return kinds, strengths, evidence, qualities


@kernel
def _leads(record: Bytes, other: Bytes) -> bool:
    """A fixed order, the smaller first, so that a pair scores the same whichever of the two is the probe."""
    if len(record) != len(other):
        return len(record) < len(other)
    for at in range(len(record)):
        if record[at] != other[at]:
            return bool(record[at] < other[at])
    return False
