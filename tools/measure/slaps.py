"""How often slaps are split rightly. They are laid out from real plain prints, so their outlines are synthetic."""

import argparse
import time
from collections import Counter
from typing import Any

import cv2
import numpy as np

from edged.api.errors import EdgedError
from edged.core.template import Grey
from edged.extraction.model import Model
from edged.extraction.slaps import Cut, split, split_if_several
from edged.formats.standards.positions import BOTH_THUMBS, LEFT_SLAP, RIGHT_SLAP, SLAPS
from tools.data import samples
from tools.hands import slap

LAYOUTS: dict[str, dict[str, Any]] = {
    "apart": {},
    "touching": {"gap": -25},
    "with lower joints": {"joints": True},
    "touching, with joints": {"gap": -25, "joints": True},
    "turned any way": {"most_turn": 180},
    "a finger missing": {"missing": ()},
    "two thumbs": {"thumbs": True},
    "the other hand": {"wrong": True},
    "not declared": {"declared": False, "joints": True},
    "two fingers, not declared": {"declared": False, "missing": (2, 3)},
    "two that touch, not declared": {"declared": False, "missing": (2, 3), "gap": -25},
}
"""`missing` gives the fingers to leave out, counted from the index. If it is empty, one is left out at random."""


def outcomes(dice: np.random.Generator, prints: list[Grey | None], layout: dict[str, Any]) -> list[str]:
    """What became of each finger of one slap."""
    left = bool(dice.integers(2)) and "thumbs" not in layout
    code = BOTH_THUMBS if "thumbs" in layout else LEFT_SLAP if left != ("wrong" in layout) else RIGHT_SLAP
    positions = list(SLAPS[code] if code == BOTH_THUMBS else sorted(SLAPS[LEFT_SLAP if left else RIGHT_SLAP]))
    prints = prints[: len(positions)]
    if "missing" in layout:
        for gone in reversed(layout["missing"] or (dice.integers(len(positions)),)):
            prints[gone] = None
            del positions[gone]
    options = {name: layout[name] for name in ("gap", "joints") if name in layout}
    image, middles = slap(dice, prints, left=left, turn=dice.uniform(-1, 1) * layout.get("most_turn", 30), **options)
    network = Model.default().flow
    try:
        cuts = split(image, code, network) if layout.get("declared", True) else split_if_several(image, network)
    except EdgedError:
        return ["refused"] * len(positions)
    found = [[cut.finger for cut in cuts if _centred(cut, middle)] for middle in middles]
    named = [
        "lost" if not fingers else {position: "right", 0: "position 0"}.get(fingers[0], "wrong")
        for fingers, position in zip(found, positions, strict=True)
    ]
    return named + ["extra"] * (len(cuts) - sum(map(bool, found)))


def _centred(cut: Cut, middle: tuple[float, float]) -> bool:
    return bool(np.hypot(*(np.add(cut.corner, np.divide(cut.image.shape[::-1], 2)) - middle)) < 110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slaps", type=int, default=100, help="of each layout")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--layout", choices=LAYOUTS, help="only this one, and no single prints")
    arguments = parser.parse_args()
    dice, everything = np.random.default_rng(arguments.seed), samples()
    plain = [sample for sample in everything if sample.source != "sd4"]
    for name in [arguments.layout] if arguments.layout else LAYOUTS:
        hands = ([sample.image() for sample in dice.choice(plain, 4)] for _ in range(arguments.slaps))
        counts = Counter(outcome for prints in hands for outcome in outcomes(dice, prints, LAYOUTS[name]))
        print(name, dict(counts), flush=True)
    for scale in () if arguments.layout else (1, 1.4, 2):
        images = (cv2.resize(sample.image(), None, fx=scale, fy=scale) for sample in everything[:: round(scale**2)])
        timed = [
            (-time.process_time(), bool(split_if_several(image, Model.default().flow)), time.process_time())
            for image in images
        ]
        starts, parted, ends = np.sum(timed, axis=0)
        print(
            f"single prints x{scale}: {parted:.0f} of {len(timed)} split, {(starts + ends) / len(timed) * 1e3:.2f} ms"
        )


if __name__ == "__main__":
    main()
