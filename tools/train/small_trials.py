"""Large runs of the dense matcher over sittings, for fitting its scores and for measuring them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edged.matching.small.dense import DenseMatcher, Fit, curve_for
from edged.matching.small.mosaic import join
from edged.matching.small.patches import Press, Target
from tools.train.small_data import ODD, Sitting

KINDS = ("press", "mosaic", "whole")
_ODDS = {"press": 2, "mosaic": 2, "whole": 0.5}
"""How often each kind of target is tried. A small sensor seldom meets a whole print."""
SIZES = (104, 144)
"""The sides, in pixels, that part the three sizes of probe."""


class Bench:
    """The sittings' targets. Mosaics need a matcher that already has verdicts."""

    def __init__(self, sittings: list[Sitting], matcher: DenseMatcher, joined: bool) -> None:
        self.sittings, self.matcher = sittings, matcher
        self.targets: list[Target] = []
        labels = []
        for number, sitting in enumerate(sittings):
            targets = {"press": matcher.target(sitting.enrolled[0]), "whole": matcher.target(sitting.whole)}
            if joined:
                targets["mosaic"] = max(join(sitting.enrolled, matcher), key=lambda each: len(each.members)).target
            self.targets += targets.values()
            labels += [(number, kind) for kind in targets]
        self.owners, self.kinds = map(np.array, zip(*labels, strict=True))
        samples = [sitting.sample for sitting in sittings]
        self.sources = np.array([sample.source for sample in samples])
        self.held_out = np.array([sample.held_out for sample in samples])
        self.fingers = np.unique([sample.finger for sample in samples], return_inverse=True)[1]
        self.people = np.unique([sample.person for sample in samples], return_inverse=True)[1]
        self.sides = np.array([sitting.side for sitting in sittings])

    def pairs(
        self, dice: Generator, mates: bool, each: int, among: np.ndarray
    ) -> Iterator[tuple[int, Press, list[int]]]:
        """For each probe of these sittings: its sitting, itself, and up to `each` of their targets.

        Strangers are of the probe's own sensor, and its owner's other fingers are favoured. Oddities meet everything.
        """
        owners = self.owners
        odds = np.array([_ODDS[kind] for kind in self.kinds])
        for number in np.flatnonzero(among):
            if mates:
                chances = 1.0 * (np.arange(len(among)) == number) * (self.sources != ODD)
            else:
                odd = self.sources == ODD
                chances = np.where(odd, 1, 0.15) if odd[number] else (self.sources == self.sources[number]) + 0.02 * odd
                chances = chances * np.where(self.people == self.people[number], 3, 1)
                chances *= among & (self.fingers != self.fingers[number])
            large_enough = (self.kinds != "press") | (self.sides[owners] > 0.8 * self.sides[number])
            chances = chances[owners] * odds * large_enough
            if possible := np.count_nonzero(chances):
                for waves in self.sittings[number].probes:
                    chosen = dice.choice(len(owners), min(each, possible), replace=False, p=chances / chances.sum())
                    yield number, self.matcher.press(waves), chosen.tolist()

    def fits(self, dice: Generator, mates: bool, each: int, among: np.ndarray) -> Iterator[Fit]:
        for _, press, targets in self.pairs(dice, mates, each, among):
            yield from filter(None, (self.matcher.fit(press, self.targets[target]) for target in targets))

    def verdicts(self, dice: Generator, mates: bool, each: int, among: np.ndarray) -> "Trials":
        matcher = self.matcher
        rows = [
            (
                number,
                target,
                curve_for(press, self.targets[target], self.kinds[target] == "whole"),
                matcher.verdict(matcher.fit(press, self.targets[target])),
            )
            for number, press, targets in self.pairs(dice, mates, each, among)
            for target in targets
        ]
        return Trials(self, *map(np.array, zip(*rows, strict=True)))


@dataclass(frozen=True)
class Trials:
    bench: Bench
    sittings: np.ndarray
    targets: np.ndarray
    curves: np.ndarray
    verdicts: np.ndarray

    def scores(self) -> np.ndarray:
        return np.choose(self.curves, [np.interp(self.verdicts, *curve) for curve in self.bench.matcher.curves])

    def conditions(self) -> dict[str, np.ndarray]:
        """Kinds of pair, which overlap. A score must keep its meaning in each."""
        bench, first, second = self.bench, self.sittings, self.bench.owners[self.targets]
        odd = (bench.sources[first] == ODD).astype(int) + (bench.sources[second] == ODD)
        sizes = np.searchsorted(SIZES, bench.sides[first])
        named = {f"{name} probes": sizes == size for size, name in enumerate(("tiny", "middling", "large"))}
        named |= {f"on a {kind}": bench.kinds[self.targets] == kind for kind in KINDS}
        named |= {
            "rolled ink": bench.sources[first] == "sd4",
            "live scans": bench.sources[first] != "sd4",
            "one person's fingers": bench.people[first] == bench.people[second],
        }
        return {name: chosen & (odd == 0) for name, chosen in named.items()} | {
            "one odd": odd == 1,
            "both odd": odd == 2,
        }
