"""Refuses an image that has ridges but is no finger. tools/train/finger_test.py trains the network."""

import functools
from collections.abc import Callable
from typing import TypeAlias

from edged.api.errors import PoorQualityError
from edged.core.network import Perceptron
from edged.core.template import Grey, Template
from edged.extraction.likeness import cues
from edged.model import load_arrays
from edged.ridges.analysis import Ridges

FingerTest: TypeAlias = Callable[[Grey, Ridges, Template], None]
"""Takes an image as it came, and what was found in it at the working period."""


def require_finger(image: Grey, ridges: Ridges, template: Template) -> None:
    if _network()(cues(image, ridges, template)[None])[0, 0] < 0:
        raise PoorQualityError(
            "This does not look like a fingerprint: check what is on the sensor, and how its pixels are read.",
            reason="not_a_finger",
        )


@functools.cache
def _network() -> Perceptron:
    return Perceptron.load(load_arrays("finger"), "finger")
