"""Scores of one probe against stored records: pair the minutiae, verify the promising pairings, calibrate."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from edged.core.kernels import kernel
from edged.core.record import Bytes, View, view
from edged.core.template import Floats
from edged.core.traits import similarities
from edged.matching.calibration import HIGHEST_SCORE, KINDS, PROFILE, Scorer, calibrated, profile_of
from edged.matching.pairing import Indices, Pairing, pair_up
from edged.matching.small import with_small_pairs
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
        scores, discounts = np.empty((2, len(records)), np.float32)
        for start in range(0, len(records), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            kinds, strengths, evidence, profiles = examine(probe, records[chunk], self._gates)
            for kind in set(kinds.tolist()):
                chosen = kinds == kind
                verified = evidence[chosen & (strengths >= self._gates[kind])]
                found = calibrated(self.scorers[kind], strengths[chosen], verified, profiles[chosen])
                scores[chunk][chosen], discounts[chunk][chosen] = found
        # The discount is for two captures that share a fault, and not for one that meets itself.
        discounts[[record == probe for record in records]] = 1
        return with_small_pairs(probe, records, np.minimum(scores / discounts, HIGHEST_SCORE), discounts)

    @functools.cached_property
    def _gates(self) -> Floats:
        return np.array([scorer.verifier.gate for scorer in self.scorers], np.float32)


def pairs(probe: bytes, record: bytes) -> Indices:
    """(count, 2): the paired minutiae, as indices into the probe's and the record's."""
    first, second = view(np.frombuffer(probe, np.uint8)), view(np.frombuffer(record, np.uint8))
    return align(first.minutiae, second.minutiae, *_paired(first, second))[0]


def examine(probe: bytes, records: Sequence[bytes], gates: Floats) -> tuple[Indices, Floats, Floats, Floats]:
    """Each pair's kind, pairing strength, evidence (if the strength reaches its kind's gate) and two profiles."""
    bounds = np.array([0, *accumulate(map(len, records))])
    return _examine(np.frombuffer(probe, np.uint8), np.frombuffer(b"".join(records), np.uint8), bounds, gates)


@kernel
def _examine(probe: Bytes, records: Bytes, bounds: Indices, gates: Floats) -> tuple[Indices, Floats, Floats, Floats]:
    count = len(bounds) - 1
    kinds = np.empty(count, np.intp)
    profiles = np.empty((count, 2, PROFILE), np.float32)
    strengths = np.zeros(count, np.float32)
    evidence = np.zeros((count, EVIDENCE), np.float32)
    own = view(probe)
    own_profile = profile_of(own)
    for index in range(count):
        other = view(records[bounds[index] : bounds[index + 1]])
        kinds[index] = 2 - own.has_ridges - other.has_ridges
        for side, profile in enumerate((own_profile, profile_of(other))):
            for at in range(PROFILE):
                profiles[index, side if own.has_ridges else 1 - side, at] = profile[at]
        first, second = (other, own) if _leads(records[bounds[index] : bounds[index + 1]], probe) else (own, other)
        if len(first.minutiae) == 0 or len(second.minutiae) == 0:
            continue
        pairing, similarity = _paired(first, second)
        strengths[index] = pairing.strength
        if strengths[index] >= gates[kinds[index]]:
            evidence[index] = gather(first, second, pairing, similarity)
    return kinds, strengths, evidence, profiles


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
