"""Print how often simulated residue of live training prints is verified, and how often honest presses are not."""

import argparse
import itertools
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from edged import Engine
from edged.api.errors import PoorQualityError
from edged.core.template import Floats, Grey
from edged.service.principal import Principal
from tools.data import samples
from tools.glass import Sensor, residue, touch

STRENGTHS = (0.05, 0.1, 0.2, 0.3, 0.5)
"""Of the residue, over its press."""


def leftovers(dice: Generator, ink: Floats, stranger: Floats, strength: float) -> Iterator[tuple[str, Floats]]:
    def beside(skin: Floats | float) -> Floats:
        middle, radius = dice.uniform(0.2, 0.8, 2) * ink.shape[::-1], dice.uniform(0.2, 0.35) * min(ink.shape)
        return touch(skin, residue(dice, ink, strength), middle, radius, dice.uniform(3, 25))

    yield "Alone", residue(dice, ink, strength)
    yield "Beside a stranger's fingertip", beside(stranger)
    yield "Beside a knuckle", beside(dice.uniform(0.5, 0.9))


def honest(dice: Generator, sensor: Sensor, ink: Floats, other: Grey) -> Iterator[tuple[str, Floats]]:
    """`other` is another impression of the finger that pressed."""
    again = sensor.ink(other, dice.normal(0, 12, 2))
    yield "Resting", dice.uniform(0.9, 1.1) * ink
    yield "Pressed again", again
    yield "Pressed again, dry", dice.uniform(0.25, 0.6) * again
    yield "Pressed again, on residue", np.maximum(again, residue(dice, ink, dice.uniform(0.1, 0.4)))


class Door:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._numbers = engine, itertools.count()

    def outcome(self, subject: str, *frames: Grey) -> str:
        """Of the last frame, at a device that has seen only the others."""
        device, outcome = Principal(f"door-{next(self._numbers)}", "operator"), ""
        for frame in frames:
            request = {"op": "verify", "subject": subject, "prints": [raw(frame)]}
            try:
                outcome = "verified" if self._engine.service.call(device, request).result()["verified"] else "no_match"
            except PoorQualityError as refusal:
                outcome = refusal.reason or ""
        return outcome


def raw(frame: Grey) -> dict:
    return {"data": frame.tobytes(), "width": frame.shape[1], "height": frame.shape[0]}


def trials(dice: Generator, engine: Engine, shape: tuple[int, int], step: int) -> Iterator[tuple[tuple, str, Grey]]:
    """Each one's cell of a table, its outcome and its frame. A finger whose plain press fails is left out."""
    fingers = defaultdict(list)
    for sample in samples():
        if sample.source not in ("sd4", "fvc2004-db4b"):
            fingers[f"{sample.source}/{sample.subject}"].append(sample)
    names, door = [*fingers][::step], Door(engine)
    for name, stranger in zip(names, names[-3:] + names[:-3], strict=True):
        sensor = Sensor.any(dice, shape)
        first, second, third = (fingers[name][at].image() for at in dice.permutation(8)[:3])
        with suppress(PoorQualityError):
            engine.enroll(name, [cv2.imencode(".png", first)[1].tobytes()], allow_duplicate=True)
            ink, others = sensor.ink(second), sensor.ink(fingers[stranger][0].image())
            press = sensor.frame(dice, ink)
            if door.outcome(name, press) != "verified":
                continue
            for strength in STRENGTHS:
                for kind, left in leftovers(dice, ink, others, strength):
                    frame = sensor.frame(dice, left)
                    yield (kind, "yes", strength), door.outcome(name, press, frame), frame
                    yield (kind, "no", strength), door.outcome(name, frame), frame
            for kind, pressed in honest(dice, sensor, ink, third):
                frame = sensor.frame(dice, pressed)
                yield (kind,), door.outcome(name, press, frame), frame


def table(header: list[str], rows: list[list]) -> None:
    print(*(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows]), "", sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sensor", type=int, nargs=2, default=(288, 352), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--step", type=int, default=1, help="take every so-manieth finger")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    dice, outcomes = np.random.default_rng(arguments.seed), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, Engine(Path(folder) / "gallery") as engine:
        for cell, outcome, _ in trials(dice, engine, tuple(arguments.sensor[::-1]), arguments.step):
            outcomes[cell].append(outcome)
    print(f"Of {len(outcomes['Resting',])} fingers")
    kinds = sorted({cell[:2] for cell in outcomes if len(cell) > 1}, key=lambda kind: (kind[1] == "no", kind))
    rows = [[*kind, *(outcomes[*kind, strength].count("verified") for strength in STRENGTHS)] for kind in kinds]
    table(["Residue verified", "Its press was seen", *map(str, STRENGTHS)], rows)
    honestly = {cell[0]: found for cell, found in outcomes.items() if len(cell) == 1}
    rows = [[kind, len(found) - found.count("verified"), found.count("residue")] for kind, found in honestly.items()]
    table(["Honest press", "Missed", "Of which as residue"], rows)


if __name__ == "__main__":
    main()
