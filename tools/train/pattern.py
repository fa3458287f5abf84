"""Train the shipped pattern classifier, edged/model/pattern.npz. Run tools.train.corpus first."""

import argparse

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from edged.pattern import CLASSES, NATURAL_SHARES, Classifier
from edged.pattern.classes import MIRRORED, error_rate
from edged.pattern.classifier import read
from edged.pattern.embedding import Embedding
from edged.pattern.training import Examples, fit_classifier
from edged.pattern.views import Course
from tools.data import MODEL
from tools.train.learning import fit, seeded, weights
from tools.train.pattern_copies import Build
from tools.train.pattern_data import Field, examples_of, real_fields, synthetic_field
from tools.train.view_network import VIEW_SCALE, ViewNetwork

SHARES = {"rolled": 0.14, "damaged": 0.06, "thinned": 0.73, "synthetic": 0.07}
"""Of the training copies. Rolled prints are few, but only they show the whole pattern."""
PARTIAL = {"rolled": 0.4, "damaged": 0, "thinned": 0.3, "synthetic": 0.3}
"""The share of each kind's copies that are cut down to a flat scanner's view."""
CLASS_SHARES = np.sqrt(NATURAL_SHARES) / np.sqrt(NATURAL_SHARES).sum()
"""Half way from equal to natural: arches are rare, but the border with loops has to be learned from both sides."""
SYNTHETIC_FIELDS = 2000
FEATURES = 4
PROTOTYPES = 5000
BATCH = 384
DROPOUT = 0.25
DECAY = 0.4
"""With less of these two, the network learns the doubtful loops and tented arches by heart, and grows too sure."""


def copies(fields: list[Field], count: int, dice: Generator) -> Examples:
    """Stored views of altered copies, half of them mirrored."""
    kinds = np.array([field.kind for field in fields])
    chances = np.array([SHARES[field.kind] * CLASS_SHARES[field.label] for field in fields], np.float64)
    for kind in set(kinds):
        chances[kinds == kind] *= SHARES[kind] / chances[kinds == kind].sum()
    stored, labels, fingers = [], [], []
    for index in dice.choice(len(fields), count, p=chances / chances.sum()):
        field, flipped = fields[index], dice.random() < 0.5
        stored.append(field.copy(Build.random(dice), dice.random() < PARTIAL[field.kind], flipped, dice))
        labels.append(MIRRORED[field.label] if flipped else field.label)
        fingers.append(field.finger)
    return Examples(np.array(stored), np.array(labels), np.array(fingers))


def train_embedding(examples: Examples, steps: int, dice: Generator) -> Embedding:
    """Its outputs are the classes' logits: the space in which distances say most about the class."""
    network = ViewNetwork(hidden=192, pooled=96, outputs=len(CLASSES), dropout=DROPOUT)

    def losses() -> dict[str, torch.Tensor]:
        batch = dice.integers(len(examples.labels), size=BATCH)
        logits = network(examples.vectors[batch])
        truth = torch.from_numpy(examples.labels[batch])
        return {"class": nn.functional.cross_entropy(logits, truth, label_smoothing=0.01)}

    fit(network, losses, steps, decay=DECAY)
    return Embedding(weights(network))


def report(classifier: Classifier, fields: list[Field]) -> None:
    for kind in sorted({field.kind for field in fields}):
        chosen = [field for field in fields if field.kind == kind]
        posteriors = classifier.posteriors(np.array([read(classifier.reader, Course(field.flow)) for field in chosen]))
        labels = np.array([field.label for field in chosen])
        errors = [error_rate(posteriors, labels, rejected) for rejected in (0, 0.1)]
        print(f"{len(chosen)} {kind} validation prints: error {errors[0]:.1%}, {errors[1]:.1%} with a tenth rejected")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--copies", type=int, default=110_000)
    parser.add_argument("--steps", type=int, default=1600)
    arguments = parser.parse_args()
    dice = seeded(arguments.seed)
    fields = [field for field in real_fields() if field.label is not None]
    training = [field for field in fields if not field.held_out]
    validation = [field for field in fields if field.held_out]
    synthetic = [synthetic_field(dice) for _ in range(SYNTHETIC_FIELDS)]
    embedding = train_embedding(copies(training + synthetic, arguments.copies, dice), arguments.steps, dice)
    fresh = copies(training, PROTOTYPES, dice)
    vectors = np.array([embedding(stored.astype(np.float32) / VIEW_SCALE) for stored in fresh.vectors])
    queries = examples_of(embedding, [field for field in validation if field.kind != "damaged"])
    classifier = fit_classifier(embedding, Examples(vectors, fresh.labels, fresh.fingers), queries, FEATURES)
    print(f"sigma {classifier.pnn.sigma:.3f}, rejection threshold {classifier.threshold:.3f}")
    report(classifier, validation)
    (MODEL / "pattern.npz").write_bytes(classifier.to_bytes())


if __name__ == "__main__":
    main()
