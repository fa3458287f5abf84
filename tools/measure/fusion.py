"""Checks that fused scores mean what they say, on real people with several fingers and impressions.

    python -m tools.measure.fusion

Each trial enrols some prints of one person of a Neurotechnology set, and offers some of another or of the same. The
matcher's scores are cautious on these sets, which would hide a fault in the fusion. So strangers' pair scores are first
replaced by their exact ranks among pairs of one position.
"""

import random
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from edged.cli.output import show_table
from edged.core.template import Floats
from edged.matching.decision import SAME_FINGER, Finger, components, fused
from edged.matching.matcher import Matcher
from tools.data import samples
from tools.fill.donors import extracted

TRIALS = 10_000
SOURCES = ("neurotech-crossmatch", "neurotech-uareu")
LEVELS = (10, 20, 30)
MATE_LEVEL = 90
"""The threshold for a million subjects."""


@dataclass(frozen=True)
class Case:
    name: str
    fingers: int
    impressions: int
    positions: bool


CASES = (
    Case("1 finger", 1, 1, False),
    Case("1 finger, 3 impressions", 1, 3, False),
    Case("2 fingers, positions known", 2, 1, True),
    Case("2 fingers, positions unknown", 2, 1, False),
    Case("6 fingers, positions known", 6, 1, True),
    Case("6 fingers, positions unknown", 6, 1, False),
    Case("3 fingers, 3 impressions", 3, 3, False),
)


class People:
    """One sensor's prints, with the scores of all their pairs."""

    def __init__(self, source: str) -> None:
        donors = extracted([sample for sample in samples() if sample.source == source])
        templates = [donor.probe.template for donor in donors]
        self.scores: Floats = np.zeros((len(templates),) * 2, np.float32)
        self.prints: dict[str, dict[int, list[int]]] = {}
        for index, donor in enumerate(donors):
            self.scores[index, :index] = self.scores[:index, index] = Matcher.default().scores(
                templates[index], templates[:index]
            )
            person, position = donor.finger.rpartition("/")[2].split("_")
            self.prints.setdefault(person, {}).setdefault(int(position), []).append(index)

        self.exact = self._ranked()

    def _ranked(self) -> Floats:
        strangers = [
            self.scores[np.ix_(one[position], other[position])].ravel()
            for one, other in combinations(self.prints.values(), 2)
            for position in one.keys() & other.keys()
        ]
        known = np.sort(np.concatenate(strangers))
        as_high = np.maximum(len(known) - np.searchsorted(known, self.scores), 1)
        return (-10 * np.log10(as_high / len(known))).astype(np.float32)

    def trial(self, case: Case, same_person: bool, dice: random.Random) -> float:
        while True:
            people = dice.sample(sorted(self.prints), 2)
            one, other = (self.prints[people[0 if same_person else side]] for side in (0, 1))
            enough = [p for p in one if p in other and min(len(one[p]), len(other[p])) >= 2 * case.impressions]
            if len(enough) >= case.fingers:
                break
        offered, enrolled, positions = [], [], []
        for position in dice.sample(enough, case.fingers):
            offered += dice.sample(one[position], case.impressions)
            enrolled += dice.sample([index for index in other[position] if index not in offered], case.impressions)
            positions += [position * case.positions] * case.impressions
        sides = [
            list(map(Finger, positions, components(self.scores[np.ix_(side, side)] >= SAME_FINGER)))
            for side in (offered, enrolled)
        ]
        scores = self.scores if same_person else self.exact
        return fused(scores[np.ix_(offered, enrolled)], *sides) or 0


def report(sensors: list[People]) -> None:
    dice = random.Random(0)
    rows = []
    for case in CASES:
        strangers = np.array([dice.choice(sensors).trial(case, False, dice) for _ in range(TRIALS)])
        mates = np.array([dice.choice(sensors).trial(case, True, dice) for _ in range(TRIALS // 10)])
        shares = [*(np.mean(strangers >= level) for level in LEVELS), np.mean(mates < MATE_LEVEL)]
        rows.append((case.name, *(f"{100 * share:.3f}" for share in shares)))
    headings = [f"strangers % at {level} (nominal {10 ** (2 - level / 10):g})" for level in LEVELS]
    show_table(("each side", *headings, f"mates % under {MATE_LEVEL}"), rows)


if __name__ == "__main__":
    report([People(source) for source in SOURCES])
