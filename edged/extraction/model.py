"""The networks that turn an image into a template, and a template into descriptors."""

import functools
from dataclasses import dataclass

from edged.core.arrays import digest
from edged.core.network import Perceptron
from edged.extraction.finger_test import FingerTest, begin_finger_test
from edged.minutiae.descriptors import Describer
from edged.model import load_arrays
from edged.ridges.unet import FlowNetwork

EXTRACTION_METHOD = 3
DESCRIPTION_METHOD = 2
"""Versions of the code. Raise them when it makes other templates, or other descriptions, from the same weights."""


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    """The model's name, which changes whenever the packed form or the vector of a template would."""
    extractor: str
    """The extractor's name, which changes whenever the template of an image would."""
    flow: FlowNetwork
    minutia_quality: Perceptron
    describer: Describer
    finger_test: FingerTest | None = begin_finger_test
    """The test that refuses what is no finger. It is None only to train and measure the score's own defence."""

    @staticmethod
    @functools.cache
    def default() -> "Model":
        flow, minutiae, descriptors = map(load_arrays, ("flow", "minutiae", "descriptors"))
        return Model(
            name=digest(descriptors, {"method": DESCRIPTION_METHOD}),
            extractor=digest(flow, minutiae, {"method": EXTRACTION_METHOD}),
            flow=FlowNetwork.load(flow),
            minutia_quality=Perceptron.load(minutiae, "quality"),
            describer=Describer.load(descriptors),
        )
