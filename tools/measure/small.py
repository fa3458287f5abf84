"""Small sensors, on windows cut from the held-out live fingers.

python -m tools.measure.small verify      # misses by sensor size, with presses or a whole print enrolled
python -m tools.measure.small identify    # misses by gallery size, of the default and the exhaustive search
python -m tools.measure.small strangers   # how often other fingers and garbled images reach each score
python -m tools.measure.small enrol       # mismatches, and misses by the area that was seen
"""

import argparse
import contextlib
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edged import Engine
from edged.api.errors import MismatchError, PoorQualityError
from edged.api.requests import DEFAULT_FMR
from edged.cli.output import show_table
from edged.core.template import Grey
from edged.matching.decision import threshold
from edged.matching.small.dense import DenseMatcher
from tools.data import Sample
from tools.train.small_data import SPREAD, all_sittings, fingers, middle, window
from tools.train.small_trials import Bench

PRESSES = 8
PEOPLE = 250
LEVELS = (20, 30, 40, 50)


@dataclass
class Hand:
    """One finger's impressions, to cut presses from."""

    name: str
    images: list[Grey]

    @classmethod
    def of(cls, impressions: list[Sample]) -> "Hand":
        images = [sample.image() for sample in impressions]
        return cls(f"{impressions[0].source} {impressions[0].subject}", images)

    def press(self, dice: Generator, number: int, side: int) -> dict:
        """A side of 0 stands for the whole print."""
        image = self.images[number % len(self.images)]
        if side:
            image = window(image, dice.normal(middle(image), SPREAD), np.array([side, side]))[0]
        return {"data": image.tobytes(), "width": image.shape[1], "height": image.shape[0], "finger": 2}

    def presses(self, dice: Generator, side: int, count: int = PRESSES) -> list[dict]:
        """To enrol: of the first two impressions."""
        return [self.press(dice, number % 2, side) for number in range(count if side else 1)]

    def probes(self, dice: Generator, side: int) -> list[dict]:
        return [self.press(dice, number, side) for number in range(2, len(self.images))]


def is_measured(impressions: list[Sample]) -> bool:
    return impressions[0].held_out and impressions[0].source not in ("sd4", "fvc2004-db4b")


@contextlib.contextmanager
def scratch() -> Iterator[Engine]:
    with tempfile.TemporaryDirectory() as folder, Engine(folder) as engine:
        yield engine


def enrol(engine: Engine, name: str, presses: list[dict], counts: Counter) -> None:
    """Leaves out the presses that are refused."""
    counts["presses"] += len(presses)
    while presses:
        try:
            engine.call("enroll", subject=name, prints=presses, allow_duplicate=True)
            return
        except (MismatchError, PoorQualityError) as refusal:
            counts["refused"] += 1
            del presses[refusal.details.get("print", -1)]


def answer(engine: Engine, op: str, probe: dict, **fields: object) -> dict:
    try:
        return engine.call(op, prints=[probe], **fields)
    except PoorQualityError:
        return {}


def percent(flags: list[bool]) -> str:
    return f"{100 * np.mean(flags):.1f}"


def verify(dice: Generator, hands: list[Hand], sides: list[int]) -> None:
    rows = []
    for side in sides:
        counts, columns, taken = Counter(), [], []
        for enrolled in (side, 0):
            with scratch() as engine:
                missed = []
                for hand in hands:
                    enrol(engine, hand.name, hand.presses(dice, enrolled), counts)
                    for probe in hand.probes(dice, side):
                        start = time.process_time()
                        missed.append(not answer(engine, "verify", probe, subject=hand.name).get("verified"))
                        taken.append(time.process_time() - start)
                columns += [percent(missed), f"{1000 * np.median(taken[-len(missed) :]):.0f}"]
        rows.append([side, len(missed), *columns, f"{100 * counts['refused'] / counts['presses']:.1f}"])
    show_table(["side", "tries", "missed %, 8 presses", "ms", "missed %, whole print", "ms", "refused %"], rows)


def identify(dice: Generator, hands: list[Hand], sides: list[int]) -> None:
    """The other people are other training fingers."""
    measured = {impressions[0].finger for impressions in fingers() if is_measured(impressions)}
    others = [impressions for impressions in fingers() if impressions[0].finger not in measured]
    crowd = [others[number] for number in dice.permutation(len(others))]
    # Both Neurotechnology sets hold the same fingers, which must not be enrolled twice.
    hands = list({hand.name.split()[1] if "neurotech" in hand.name else hand.name: hand for hand in hands}.values())
    rows = []
    for side in sides:
        with scratch() as engine:
            for hand in hands:
                enrol(engine, hand.name, hand.presses(dice, side), Counter())
            probes = [(hand.name, probe) for hand in hands for probe in hand.probes(dice, side)[:4]]
            for count in (0, PEOPLE - len(hands)):
                for impressions in crowd[:count]:
                    hand = Hand.of(impressions[:2])
                    enrol(engine, hand.name, hand.presses(dice, side), Counter())
                rows.append([side, len(hands) + count, *_searched(engine, probes)])
    show_table(["side", "people", "tries", "missed %", "of which by the search", "wrong", "ms"], rows)


def _searched(engine: Engine, probes: list[tuple[str, dict]]) -> list:
    missed, lost, wrong, taken = [], [], 0, []
    for name, probe in probes:
        start = time.process_time()
        reply = answer(engine, "identify", probe)
        taken.append(time.process_time() - start)
        found = (reply.get("match") or {}).get("subject")
        score = answer(engine, "verify", probe, subject=name).get("score", 0) if found != name else 0
        missed.append(found != name)
        lost.append(score >= reply.get("threshold", np.inf))
        wrong += found not in (None, name)
    return [len(probes), percent(missed), percent(lost), wrong, f"{1000 * np.median(taken):.0f}"]


def strangers(dice: Generator, hands: list[Hand], sides: list[int]) -> None:
    """Single comparisons on sittings drawn afresh, and then whole verifications of one sensor's fingers."""
    matcher = DenseMatcher.default()
    bench = Bench(all_sittings(dice, held_out_only=True), matcher, joined=True)
    trials = bench.verdicts(dice, False, 100, bench.held_out)
    scores = trials.scores()
    rows = [_rates(name, scores[chosen]) for name, chosen in trials.conditions().items()]
    for side in sides:
        with scratch() as engine:
            for hand in hands:
                enrol(engine, hand.name, hand.presses(dice, side), Counter())
            found = [
                answer(engine, "verify", probe, subject=other.name).get("score", 0)
                for hand in hands
                for other in hands
                if other is not hand and other.name.split()[0] == hand.name.split()[0]
                for probe in hand.probes(dice, side)
            ]
        rows.append(_rates(f"verify at {side}", np.array(found)))
    show_table(["", "pairs", *(f"observed / stated at {level}" for level in LEVELS), "highest"], rows)


def _rates(name: str, scores: np.ndarray) -> list:
    ratios = (f"{np.mean(scores >= level) * 10 ** (level / 10):.2f}" for level in LEVELS)
    return [name, f"{len(scores):,}", *ratios, f"{scores.max():.0f}"]


def enrolling(dice: Generator, hands: list[Hand], sides: list[int]) -> None:
    rows = []
    for side in sides:
        with scratch() as engine:
            one = [
                _refused(engine, [hand.press(dice, n, side) for n in (i, i + 1)]) for hand in hands for i in range(4)
            ]
            pairs = [(hand, hands[(place + step) % len(hands)]) for place, hand in enumerate(hands) for step in (1, 2)]
            two = [_refused(engine, [hand.press(dice, 0, side) for hand in pair]) for pair in pairs]
            missed: dict[bool, list[bool]] = {False: [], True: []}
            for number, hand in enumerate(hands):
                presses = hand.presses(dice, side, dice.integers(1, 17))
                enrol(engine, str(number), presses, Counter())
                if presses:
                    replies = [
                        answer(engine, "verify", probe, subject=str(number)) for probe in hand.probes(dice, side)
                    ]
                    enough = engine.call("assess", prints=presses)["enough"]
                    missed[enough] += [reply.get("score", 0) < threshold(DEFAULT_FMR) for reply in replies]
        by_advice = (f"{percent(flags)} of {len(flags)}" if flags else "" for flags in missed.values())
        rows.append([side, percent(one), percent(two), *by_advice])
    show_table(["side", "one finger refused %", "two refused %", "missed %, not enough", "missed %, enough"], rows)


def _refused(engine: Engine, presses: list[dict]) -> bool:
    try:
        engine.call("enroll", subject="trial", prints=presses, allow_duplicate=True)
        engine.call("remove", subject="trial")
    except (MismatchError, PoorQualityError) as refusal:
        return isinstance(refusal, MismatchError)
    return False


def main() -> None:
    measures = {"verify": verify, "identify": identify, "strangers": strangers, "enrol": enrolling}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--sides", type=int, nargs="+", default=[96, 128, 160], help="in pixels at 500 dpi")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    hands = [Hand.of(impressions) for impressions in fingers() if is_measured(impressions)]
    measures[arguments.measure](np.random.default_rng(arguments.seed), hands, arguments.sides)


if __name__ == "__main__":
    main()
