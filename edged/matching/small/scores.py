"""Scores of the pairs in which a print is too small to be matched by its minutiae alone."""

from collections.abc import Sequence
from functools import cached_property

from edged.core.cores import spread
from edged.core.packing import ridge_area, unpack
from edged.core.template import Floats, Template
from edged.extraction.quality import SMALL_AREA, has_minutiae
from edged.matching.decision import pooled
from edged.matching.small.dense import DenseMatcher
from edged.matching.small.mosaic import Mosaic, join
from edged.matching.small.patches import Press, Target
from edged.matching.small.waves import rescaled, trimmed, waves_of

ORDINARY_MINUTIAE = 16
"""Number of minutiae from which a small print is matched with a whole one by minutiae alone, which is far quicker."""
_FIRST_CHANCES = 9
"""Weight of the first chance against a second chance's 1. The first then loses 0.5, and the second 10."""
_TELLING_MINUTIAE = (12, 24)
"""What minutiae take to be a second chance, against a whole print and against a small one.

They bear a change of scale, which the ridges do not. Fewer pair up too well by chance around a core.
"""
_MOST_RESCALING = 1.5
"""Greatest ratio between two prints' resampling at which their ridges are compared. Beyond it only minutiae are."""


def is_small(packed: bytes) -> bool:
    return 0 < ridge_area(packed) <= SMALL_AREA


def with_small_pairs(probe: bytes, templates: Sequence[bytes], by_minutiae: Floats, discounts: Floats) -> Floats:
    """The scores by minutiae, with those of small pairs replaced in place.

    A press's agreement with a whole print is discounted like any other. Two presses show too few traits for that.
    """
    chosen = range(len(templates)) if is_small(probe) else [i for i, packed in enumerate(templates) if is_small(packed)]
    if not chosen:
        return by_minutiae
    own = _Side(probe)

    def rescore(index: int) -> None:
        other = _Side(templates[index])
        # A fixed order, so that a pair scores the same whichever of the two is the probe.
        smaller, larger = sorted((own, other), key=lambda side: (ridge_area(side.packed), side.packed))
        minutiae, both_small = len(smaller.template.minutiae), is_small(larger.packed)
        if minutiae >= ORDINARY_MINUTIAE and not both_small:
            return
        if _comparable(own.template, other.template):
            score = DenseMatcher.default().score(smaller.press, larger.target(smaller.template.scale), not both_small)
            if minutiae >= _TELLING_MINUTIAE[both_small]:
                score = _shared(score, float(by_minutiae[index]))
            by_minutiae[index] = score if both_small else score / discounts[index]
        elif not (has_minutiae(own.template) and has_minutiae(other.template)):
            by_minutiae[index] = 0

    spread(rescore, chosen)
    return by_minutiae


def with_mosaics(probes: Sequence[bytes], presses: Sequence[bytes], pairs: Floats) -> Floats:
    """The (probes, presses) scores of small probes on one finger's small presses, helped by the mosaics of those.

    Each press gets its mosaic's score, with its own as a second chance in case a seam has spoilt that.
    """
    matcher, helped = DenseMatcher.default(), pairs.copy()
    templates = [unpack(press) for press in presses]
    joined = [mosaic for mosaic in mosaics(templates) if len(mosaic.members) > 1]
    for row, probe in zip(helped, map(unpack, probes), strict=True):
        if joined and _comparable(probe, templates[0]):
            press = matcher.press(waves_at(probe, templates[0].scale))
            for mosaic in joined:
                score = matcher.score(press, mosaic.target)
                row[mosaic.members] = [_shared(score, alone) for alone in row[mosaic.members].tolist()]
    return helped


def mosaics(presses: Sequence[Template]) -> list[Mosaic]:
    """The mosaics of the presses at the first one's scale, leaving out any press that cannot be brought to it."""
    usable = [index for index, press in enumerate(presses) if _comparable(press, presses[0])]
    joined = join([waves_at(presses[index], presses[0].scale) for index in usable], DenseMatcher.default())
    return [Mosaic([usable[member] for member in mosaic.members], mosaic.target) for mosaic in joined]


def waves_at(template: Template, scale: float) -> Floats:
    assert template.field is not None
    waves = waves_of(template.field)
    return waves if scale == template.scale else rescaled(waves, scale / template.scale)


def warm_up(template: Template) -> None:
    """Loads every kernel, by joining a part of a whole print to itself."""
    waves = trimmed(waves_at(template, 0.99)[10:26, 10:26])
    join([waves, waves], DenseMatcher.default())


def _shared(first: float, second: float) -> float:
    """One score from a first and a second chance, which share the false match rate."""
    return pooled([first] * _FIRST_CHANCES + [second])


def _comparable(first: Template, second: Template) -> bool:
    return bool(first.field and second.field) and 1 / _MOST_RESCALING <= first.scale / second.scale <= _MOST_RESCALING


class _Side:
    """A packed template, prepared for dense matching at most once in each of its roles."""

    def __init__(self, packed: bytes) -> None:
        self.packed = packed
        self.template = unpack(packed)
        self._targets: dict[float, Target] = {}

    @cached_property
    def press(self) -> Press:
        return DenseMatcher.default().press(waves_at(self.template, self.template.scale))

    def target(self, scale: float) -> Target:
        if scale not in self._targets:
            self._targets[scale] = DenseMatcher.default().target(waves_at(self.template, scale))
        return self._targets[scale]
