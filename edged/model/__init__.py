"""The fitted networks that ship in this folder. docs/model.md says how each is rebuilt."""

import functools
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edged.minutiae.descriptors import Describer
from edged.network import Perceptron
from edged.ridges.flow import FlowNetwork
from edged.search.calibration import KINDS, Scorer

FOLDER = Path(__file__).parent


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    """Changes whenever the descriptors, codes or vectors of a template would."""
    flow: FlowNetwork
    minutia_quality: Perceptron
    describer: Describer
    scorers: tuple[Scorer, ...]
    """In the order of KINDS."""

    @staticmethod
    @functools.cache
    def default() -> "Model":
        scores = load_arrays("scores")
        return Model(
            name=hashlib.sha256((FOLDER / "descriptors.npz").read_bytes()).hexdigest()[:12],
            flow=FlowNetwork.load(load_arrays("flow")),
            minutia_quality=Perceptron.load(load_arrays("minutiae"), "quality"),
            describer=Describer.load(load_arrays("descriptors")),
            scorers=tuple(Scorer.load(scores, kind) for kind in KINDS),
        )


def load_arrays(name: str) -> dict[str, Any]:
    with np.load(FOLDER / f"{name}.npz") as arrays:
        return dict(arrays)
