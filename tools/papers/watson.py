"""Table 2 of Watson, Candela and Grother on the rolled training prints, and what pruning the PNN saves."""

import time
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from edged.api.errors import PoorQualityError
from edged.core.template import Floats, Grey
from edged.pattern import CLASSES, Classifier
from edged.pattern.classes import MIRRORED, error_rate
from edged.pattern.grids import grid_vectors
from edged.pattern.pnn import PRUNING
from edged.pattern.registration import Directions, mirrored
from edged.pattern.training import Examples, fit_classifier
from edged.pattern.watson import Pipeline
from edged.ridges.segmenter import HEIGHT, WIDTH
from tools.data import samples
from tools.train.pattern_data import examples_of, real_fields

CARD = (832, 768)
ROWS = {
    "Equal grid, no filter or registration": Pipeline(False, "none", False, "equal"),
    "Equal grid, registered": Pipeline(False, "none", True, "equal"),
    "Unequal grid, registered": Pipeline(False, "none"),
    "... localized filter": Pipeline(False, "localized"),
    "... directional filter, ten masks": Pipeline(False, "directional10"),
    "... directional filter, six masks": Pipeline(False, "directional6"),
}
CARD_ROWS = {
    "On a tilted card, localized filter": Pipeline(False),
    "... and the segmenter": Pipeline(True),
}


def on_a_card(image: Grey, dice: Generator) -> Grey:
    """SD4 was set upright by eye. This undoes that, to give the segmenter the job that it has in the paper."""
    placing = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), dice.uniform(-25, 25), 1)
    placing[:, 2] += (np.subtract(CARD, (WIDTH, HEIGHT))) / 2 + dice.uniform(-80, 80, 2)
    return cv2.warpAffine(image, placing, CARD, borderValue=float(np.quantile(image, 0.97)))


def flow_of(pipeline: Pipeline, image: Grey) -> Directions:
    """A card on which the segmenter finds nothing is classified from a blank, and so counts against it."""
    try:
        return pipeline.directions(image)
    except PoorQualityError:
        return np.zeros((1, 1, 3), np.float32)


def table_two(dice: Generator) -> dict[str, Any]:
    rolled = [sample for sample in samples() if sample.pattern]
    labels = np.array([CLASSES.index(sample.pattern) for sample in rolled])
    fingers = np.array([int(sample.subject) for sample in rolled])
    images = [sample.image()[:HEIGHT] for sample in rolled]
    cards = [on_a_card(image, dice) for image in images]
    table = {}
    for name, pipeline in (ROWS | CARD_ROWS).items():
        flows = [flow_of(pipeline, image) for image in (images if name in ROWS else cards)]
        vectors = np.array(
            [grid_vectors(f, pipeline.grid, pipeline.registered) for f in [*flows, *map(mirrored, flows)]]
        )
        examples = Examples(vectors, np.r_[labels, MIRRORED[labels]], np.tile(fingers, 2))
        table[name] = []
        for volume in (0, 1):
            prototypes = examples.where(examples.fingers % 2 == volume)
            classifier = fit_classifier(pipeline.grid, prototypes, prototypes)
            tested = np.flatnonzero(fingers % 2 != volume)
            posteriors = classifier.posteriors(vectors[tested])
            errors = {f"error_{share}": error_rate(posteriors, labels[tested], share / 100) for share in (0, 10)}
            table[name].append(errors | {"sigma": classifier.pnn.sigma})
        if pipeline == Pipeline(False):
            few = pruning(classifier, vectors[tested])
    return {"table_2": table, "pruning": {"grid of one volume": few, **pruning_at_full_size()}}


def pruning_at_full_size() -> dict[str, dict[str, float]]:
    """Table 2 has a fifth of the paper's prototypes. The thinned crops and mirror images bring them past it."""
    fields = [field for field in real_fields() if field.kind in ("rolled", "thinned")]
    training, held_out = ([field for field in fields if field.held_out == side] for side in (False, True))
    queries, shipped = examples_of("unequal", held_out), Classifier.default()
    return {
        "grid of every print": pruning(
            fit_classifier("unequal", examples_of("unequal", training), queries), queries.vectors
        ),
        "shipped": pruning(shipped, examples_of(shipped.reader, held_out).vectors),
    }


def pruning(classifier: Classifier, vectors: Floats) -> dict[str, float]:
    pnn, queries = classifier.pnn, classifier.transform(vectors)

    def timed(lambda_: float) -> tuple[float, Floats]:
        spans = []
        for _ in range(5):
            start = time.process_time()
            posteriors = pnn.posterior(queries, lambda_)
            spans.append(time.process_time() - start)
        return min(spans) / len(queries), posteriors

    (whole_seconds, whole), (pruned_seconds, pruned) = timed(np.inf), timed(PRUNING)
    return {
        "queries": len(queries),
        "prototypes": len(pnn.labels),
        "whole_microseconds": whole_seconds * 1e6,
        "pruned_microseconds": pruned_seconds * 1e6,
        "changed_answers": int((whole.argmax(axis=1) != pruned.argmax(axis=1)).sum()),
        "largest_posterior_change": float(np.abs(whole - pruned).max()),
    }
