"""The training prints as the cascade sees them."""

from dataclasses import dataclass

import numpy as np

from edged.extraction import describe
from edged.model import Model
from edged.pattern import Classifier
from edged.search.cascade import Reader, features
from edged.search.cascade_training import Vectors
from edged.template import Floats, Template
from tools import corpus
from tools.data import THINNED, Sample


@dataclass(frozen=True)
class Indexed:
    sample: Sample
    mirrored: bool
    template: Template
    vector: Floats
    posterior: Floats

    @property
    def finger(self) -> str:
        """A mirror image is another finger, and so is a finger on another sensor: a gallery has one."""
        return f"{self.sample.source}/{self.sample.subject}/{self.mirrored}"


def indexed_prints(signature: Reader) -> list[Indexed]:
    """Every whole training print and its mirror image."""
    model, classifier = Model.default(), Classifier.default()
    prints = []
    for impression, template in corpus.accepted(model.minutia_quality):
        if impression.sample.source != THINNED and not impression.damaged:
            for mirrored, each in enumerate((template, corpus.mirrored(template))):
                vector = features(signature, each, describe(each, model))
                posterior = classifier.posterior(each)
                prints.append(Indexed(impression.sample, bool(mirrored), each, vector, posterior))
    return prints


def vectors_of(prints: list[Indexed]) -> Vectors:
    _, fingers = np.unique([each.finger for each in prints], return_inverse=True)
    return Vectors(np.array([each.vector for each in prints]), fingers)
