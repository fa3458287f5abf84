"""Refuses an image that has ridges but is no finger. tools/train/finger_test.py trains the network."""

import functools
from collections.abc import Callable
from typing import TypeAlias

from edged.api.errors import PoorQualityError
from edged.core.cores import meanwhile
from edged.core.network import Perceptron
from edged.core.template import Grey, Template
from edged.extraction.likeness import ridge_cues, with_minutiae
from edged.model import load_arrays
from edged.ridges.analysis import Ridges

FingerTest: TypeAlias = Callable[[Grey, Ridges, float], Callable[[Template], None]]
"""Takes an image as it came, and its ridges and scale at the working period. What it returns takes the template."""


def begin_finger_test(image: Grey, ridges: Ridges, scale: float) -> Callable[[Template], None]:
    """An idle core looks at the ridges while the minutiae are found."""
    of_ridges = meanwhile(lambda: ridge_cues(image, ridges, scale))

    def require_finger(template: Template) -> None:
        if _network()(with_minutiae(of_ridges(), ridges, template)[None])[0, 0] < 0:
            raise PoorQualityError(
                "This does not look like a fingerprint: check what is on the sensor, and how its pixels are read.",
                reason="not_a_finger",
            )

    return require_finger


@functools.cache
def _network() -> Perceptron:
    return Perceptron.load(load_arrays("finger"), "finger")
