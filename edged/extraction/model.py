"""The networks that turn an image into a template, and a template into descriptors."""

import functools
from dataclasses import dataclass

from edged.core.arrays import digest
from edged.core.network import Perceptron
from edged.minutiae.descriptors import Describer
from edged.model import load_arrays
from edged.ridges.flow import FlowNetwork


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    """Changes whenever the descriptors, codes or vectors of a template would."""
    extractor: str
    """Changes whenever the template of an image would."""
    flow: FlowNetwork
    minutia_quality: Perceptron
    describer: Describer

    @staticmethod
    @functools.cache
    def default() -> "Model":
        flow, minutiae, descriptors = map(load_arrays, ("flow", "minutiae", "descriptors"))
        return Model(
            name=digest(descriptors),
            extractor=digest(flow, minutiae),
            flow=FlowNetwork.load(flow),
            minutia_quality=Perceptron.load(minutiae, "quality"),
            describer=Describer.load(descriptors),
        )
