"""Scores of one probe against stored records: pair the minutiae, verify the promising pairings, calibrate."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edged.core.kernels import kernel
from edged.core.record import Bytes, View, view
from edged.core.template import Floats
from edged.core.traits import TRAITS, similarities
from edged.matching.calibration import HIGHEST_SCORE, KINDS, Scorer, cheapness
from edged.matching.pairing import Indices, Pairing, pair_up
from edged.matching.small import is_small, with_small_pairs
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
        of_kinds = ({name.removeprefix(f"{kind}."): array for name, array in arrays.items()} for kind in KINDS)
        return Matcher(tuple(map(Scorer.load, of_kinds)))

    def scores(self, probe: bytes, records: Sequence[bytes]) -> Floats:
        """Each is -10 log10 of the false match rate, and depends on its pair alone."""
        gates = np.array([scorer.verifier.gate for scorer in self.scorers], np.float32)
        result = np.empty(len(records), np.float32)
        for start in range(0, len(records), _CHUNK):
            kinds, strengths, evidence, traits = examine(probe, records[start : start + _CHUNK], gates)
            for kind in set(kinds.tolist()):
                chosen = kinds == kind
                verified = evidence[chosen & (strengths >= gates[kind])]
                result[start : start + _CHUNK][chosen] = self.scorers[kind](strengths[chosen], verified, traits[chosen])
        for index in (index for index, record in enumerate(records) if record == probe):
            result[index] = min(result[index] * self._own_cheapness(probe), HIGHEST_SCORE)
        scores = with_small_pairs(probe, records, result.copy())
        for index in np.flatnonzero(scores != result).tolist():
            scores[index] /= self._press_cheapness(probe, records[index])
        return scores

    def _own_cheapness(self, record: bytes) -> float:
        """The discount to give back when a capture meets itself: it is for two captures that share a fault."""
        own = view(np.frombuffer(record, np.uint8))
        return cheapness(self.scorers[0 if own.has_ridges else -1].curve.whitening, np.stack([own.traits] * 2))

    def _press_cheapness(self, probe: bytes, record: bytes) -> float:
        """A press's agreement with a whole print is discounted like any other. Two presses show too few traits."""
        if is_small(probe) and is_small(record):
            return 1
        traits = np.stack([view(np.frombuffer(each, np.uint8)).traits for each in (probe, record)])
        return cheapness(self.scorers[0].curve.whitening, traits)


def pairs(probe: bytes, record: bytes) -> Indices:
    """(count, 2): the paired minutiae, as indices into the probe's and the record's."""
    first, second = view(np.frombuffer(probe, np.uint8)), view(np.frombuffer(record, np.uint8))
    return align(first.minutiae, second.minutiae, *_paired(first, second))[0]


def examine(probe: bytes, records: Sequence[bytes], gates: Floats) -> tuple[Indices, Floats, Floats, Floats]:
    """Each pair's kind, pairing strength, evidence (if the strength reaches its kind's gate) and traits."""
    bounds = np.cumsum([0, *map(len, records)])
    return _examine(np.frombuffer(probe, np.uint8), np.frombuffer(b"".join(records), np.uint8), bounds, gates)


@kernel
def _examine(probe: Bytes, records: Bytes, bounds: Indices, gates: Floats) -> tuple[Indices, Floats, Floats, Floats]:
    count = len(bounds) - 1
    kinds = np.empty(count, np.intp)
    traits = np.empty((count, 2, TRAITS), np.float32)
    strengths = np.zeros(count, np.float32)
    evidence = np.zeros((count, EVIDENCE), np.float32)
    own = view(probe)
    for index in range(count):
        other = view(records[bounds[index] : bounds[index + 1]])
        kinds[index] = 2 - own.has_ridges - other.has_ridges
        traits[index, 0], traits[index, 1] = (
            (own.traits, other.traits) if own.has_ridges else (other.traits, own.traits)
        )
        first, second = (other, own) if _leads(records[bounds[index] : bounds[index + 1]], probe) else (own, other)
        if len(first.minutiae) == 0 or len(second.minutiae) == 0:
            continue
        pairing, similarity = _paired(first, second)
        strengths[index] = pairing.strength
        if strengths[index] >= gates[kinds[index]]:
            evidence[index] = gather(first, second, pairing, similarity)
    return kinds, strengths, evidence, traits


@kernel
def _paired(first: View, second: View) -> tuple[Pairing, Floats]:
    similarity = similarities(first.descriptors, second.descriptors)
    declared, by_periods = second.scale / first.scale, second.period / first.period
    return pair_up(first.minutiae, second.minutiae, similarity, declared, by_periods), similarity


@kernel
def _leads(record: Bytes, other: Bytes) -> bool:
    """A fixed order, the smaller first, so that a pair scores the same whichever of the two is the probe."""
    if len(record) != len(other):
        return len(record) < len(other)
    for at in range(len(record)):
        if record[at] != other[at]:
            return bool(record[at] < other[at])
    return False
