"""Fit the index's centroids to the descriptors of the training prints, by k-means."""

import argparse
import contextlib

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edged.api.errors import PoorQualityError
from edged.core.intrinsics import CODE_BITS
from edged.core.template import DESCRIPTOR_SCALE
from edged.extraction.extractor import describe, from_minutiae
from edged.extraction.model import Model
from edged.index.centroids import SIDE, Centroids
from edged.index.postings import MOST_POSTED, NUMBER_AT, NUMBERS
from tools.data import THINNED
from tools.train import corpus
from tools.train.kmeans import clusters, means_of
from tools.train.learning import save

ROUNDS = 16
RECORD_SHARE = 0.15
"""Of the prints, which are also described as minutiae records."""


def descriptors(dice: Generator) -> NDArray[np.int8]:
    """Of real prints, their damaged copies and the mirror images of both. Held-out fingers give none."""
    model = Model.default()
    found = []
    for impression, template in corpus.accepted(model.minutia_quality):
        if impression.sample.held_out or impression.sample.source == THINNED:
            continue
        forms = [template, corpus.mirrored(template)]
        if dice.random() < RECORD_SHARE:
            with contextlib.suppress(PoorQualityError):
                forms.append(from_minutiae(template.minutiae))
        found += [describe(form, model).descriptors[:MOST_POSTED] for form in forms if len(form.minutiae)]
    return np.concatenate(found)


def fitted(samples: NDArray[np.int8], dice: Generator, rounds: int = ROUNDS) -> Centroids:
    vectors = samples / np.float32(DESCRIPTOR_SCALE)
    coarse, nearest = clusters(vectors, SIDE, dice)
    fine, _ = clusters(vectors - coarse[nearest], SIDE, dice)
    no_axes = np.zeros((CODE_BITS, vectors.shape[1]), np.float32)
    for _ in range(rounds):
        centroids = Centroids(coarse, fine, no_axes)
        words = np.concatenate([centroids.file(some) for some in np.array_split(samples, len(samples) // 256 + 1)])
        first, second = np.divmod(words >> NUMBER_AT & NUMBERS - 1, SIDE)
        coarse = means_of(vectors - fine[second], first, coarse)
        fine = means_of(vectors - coarse[first], second, fine)
    left = vectors - coarse[first] - fine[second]
    widest = np.linalg.eigh(left.T @ left)[1][:, -CODE_BITS:]
    mixing = np.linalg.qr(dice.standard_normal((CODE_BITS, CODE_BITS)))[0]  # so that every bit says as much
    return Centroids(coarse, fine, (widest @ mixing).T.astype(np.float32))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    dice = np.random.default_rng(parser.parse_args().seed)
    samples = descriptors(dice)
    centroids = fitted(samples, dice)
    save("centroids", {name: getattr(centroids, name).astype(np.float16) for name in ("coarse", "fine", "axes")})
    print(f"fitted on {len(samples):,} descriptors")


if __name__ == "__main__":
    main()
