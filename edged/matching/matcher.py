"""Scores of one probe against stored templates: pair the minutiae, verify the promising pairings, calibrate."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from edged.core.cores import together
from edged.core.intrinsics import add_atomically
from edged.core.kernels import kernel
from edged.core.packing import Bytes, View, has_ridges, view
from edged.core.template import Floats
from edged.core.traits import similarities
from edged.matching.calibration import HIGHEST_SCORE, KINDS, PROFILE, Scorer, calibrated, profile_of
from edged.matching.pairing import Indices, Pairing, pair_up
from edged.matching.small import with_small_pairs
from edged.matching.verification import EVIDENCE, align, gather
from edged.model import load_arrays

_CHUNK = 512
"""Number of templates that are joined in memory at a time."""
_LEAST_SHARE = 2
"""Fewest comparisons that are worth waking a core for."""


@dataclass(frozen=True, eq=False)
class Matcher:
    scorers: tuple[Scorer, ...]
    """A scorer for each of KINDS, in that order."""

    @staticmethod
    @functools.cache
    def default() -> "Matcher":
        arrays = load_arrays("scores")
        of_kinds = ({name.removeprefix(f"{kind}."): array for name, array in arrays.items()} for kind in KINDS)
        return Matcher(tuple(map(Scorer.load, of_kinds)))

    def scores(self, probe: bytes, templates: Sequence[bytes], aside: Callable[[], None] | None = None) -> Floats:
        """Each is -10 log10 of the false match rate, and depends on its pair alone.

        Idle cores join in. This thread may meanwhile do `aside`, any number of times.
        """
        found = np.empty((2, len(templates)), np.float32)
        for start in range(0, len(templates), _CHUNK):
            self._fill(probe, templates[start : start + _CHUNK], found[:, start:], aside)
        return with_small_pairs(probe, templates, found[0], found[1])

    def _fill(self, probe: bytes, templates: Sequence[bytes], found: Floats, aside: Callable[[], None] | None) -> None:
        own, (stored, bounds) = np.frombuffer(probe, np.uint8), joined(templates)
        for ridged in set(map(has_ridges, templates)):
            scorer, turns = self.scorers[2 - has_ridges(probe) - ridged], np.zeros(1, np.int64)
            work = functools.partial(_score, scorer, own, stored, bounds, ridged, turns, found[0], found[1])
            together(work, len(templates) // _LEAST_SHARE, aside)


def pairs(probe: bytes, packed: bytes) -> Indices:
    """(count, 2): the paired minutiae, as indices into the probe's and the enrolled template's."""
    first, second = view(np.frombuffer(probe, np.uint8)), view(np.frombuffer(packed, np.uint8))
    return align(first.minutiae, second.minutiae, *_paired(first, second))[0]


def joined(templates: Sequence[bytes]) -> tuple[Bytes, Indices]:
    """The templates as one array for a kernel, with where each begins and the last ends."""
    return np.frombuffer(b"".join(templates), np.uint8), np.array([0, *accumulate(map(len, templates))])


@kernel
def _score(
    scorer: Scorer,
    probe: Bytes,
    templates: Bytes,
    bounds: Indices,
    ridged: bool,
    turns: Indices,
    scores: Floats,
    discounts: Floats,
) -> None:
    """Takes templates in turn with other threads, and scores the ones with ridges or without, as `ridged` says."""
    for _ in range(len(bounds) - 1):
        index = add_atomically(turns, 0, 1)
        if index >= len(bounds) - 1:
            break
        packed = templates[bounds[index] : bounds[index + 1]]
        if view(packed).has_ridges == ridged:
            strength, evidence, profiles, same = examine(probe, packed, scorer.verifier.gate)
            score, discount = calibrated(scorer, strength, evidence, profiles)
            # The discount is for two captures that share a fault, and not for one that meets itself.
            discounts[index] = 1 if same else discount[0]
            scores[index] = min(score[0] / discounts[index], HIGHEST_SCORE)


@kernel
def examine(probe: Bytes, packed: Bytes, gate: float) -> tuple[Floats, Floats, Floats, bool]:
    """The pairing's strength, the evidence if that reaches the gate, the two profiles, and whether they are one."""
    own, other, order = view(probe), view(packed), _order(packed, probe)
    profiles = np.empty((1, 2, PROFILE), np.float32)
    for side, profile in enumerate((profile_of(own), profile_of(other))):
        for at in range(PROFILE):
            profiles[0, side if own.has_ridges else 1 - side, at] = profile[at]
    first, second = (other, own) if order < 0 else (own, other)
    strength, evidence = np.zeros(1, np.float32), np.empty(0, np.float32)
    if len(first.minutiae) and len(second.minutiae):
        pairing, similarity = _paired(first, second)
        strength[0] = pairing.strength
        if strength[0] >= gate:
            evidence = gather(first, second, pairing, similarity)
    return strength, evidence.reshape(len(evidence) // EVIDENCE, EVIDENCE), profiles, order == 0


@kernel
def _paired(first: View, second: View) -> tuple[Pairing, Floats]:
    similarity = similarities(first.descriptors, second.descriptors)
    declared, by_periods = second.scale / first.scale, second.period / first.period
    return pair_up(first.minutiae, second.minutiae, similarity, declared, by_periods), similarity


@kernel
def _order(packed: Bytes, other: Bytes) -> int:
    """Below 0 if `packed` leads. With the smaller first, a pair scores the same whichever of the two is the probe."""
    if len(packed) != len(other):
        return len(packed) - len(other)
    for at in range(len(packed)):
        if packed[at] != other[at]:
            return int(np.int64(packed[at]) - np.int64(other[at]))
    return 0
