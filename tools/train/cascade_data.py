"""The training prints as the cascade sees them."""

from dataclasses import dataclass

from edged.core.template import Description, Floats, Template
from edged.extraction.extractor import describe
from edged.extraction.model import Model
from edged.index.cascade import FeatureSource, reliable
from edged.index.cascade_training import Vectors
from edged.pattern import Classifier
from tools.data import THINNED, Sample
from tools.train import corpus


@dataclass(frozen=True)
class Indexed:
    sample: Sample
    mirrored: bool
    template: Template
    description: Description
    posterior: Floats

    @property
    def finger(self) -> str:
        """A mirror image is another finger, and so is a finger on another sensor: a gallery has one."""
        return f"{self.sample.source}/{self.sample.subject}/{self.mirrored}"


def indexed_prints() -> list[Indexed]:
    """Every whole print and its mirror image, and damaged copies of the flat ones that choose the lines.

    The copies show which directions give way on a poor impression. The windows are set on real prints alone.
    """
    model, classifier = Model.default(), Classifier.default()
    prints = []
    for impression, template in corpus.accepted(model.minutia_quality):
        sample = impression.sample
        useful_copy = not (sample.held_out or sample.pattern or impression.small)
        if sample.source != THINNED and (useful_copy or not impression.damaged):
            for mirrored, each in enumerate((template, corpus.mirrored(template))):
                description = describe(each, model)
                posterior = classifier.posterior(each)
                prints.append(Indexed(sample, bool(mirrored), each, description, posterior))
    return prints


def vectors_of(signature: FeatureSource, prints: list[Indexed]) -> Vectors:
    prints = [each for each in prints if reliable(each.template)]
    described = [(each.template, each.description) for each in prints]
    return Vectors.of(signature, described, [each.finger for each in prints])
