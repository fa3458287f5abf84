"""Model-made correspondences between impressions of one finger, which the descriptors learn from."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from edged.core.template import Floats, Template
from edged.core.traits import similarities
from edged.core.vectors import unit
from edged.matching.pairing import Indices, pair_up
from edged.matching.verification import align
from edged.minutiae import surroundings
from edged.minutiae.descriptors import to_integers
from tools.train.corpus import Impression

_PAIRS_A_FINGER = 250
_SURE = 0.998
"""A pairing is believed when it beats this share of strangers' pairings."""


class Alignment(NamedTuple):
    first: int
    second: int
    pairs: Indices


def inputs(template: Template) -> Floats:
    minutiae = template.minutiae
    return np.c_[
        surroundings.neighbours(minutiae, minutiae, template.pitch), surroundings.ridges(minutiae, template.field)
    ]


def untrained(dice: Generator, templates: Sequence[Template]) -> Callable[[Floats], Floats]:
    """A first descriptor that needs no pairs: the leading principal components of the samples, partly whitened."""
    samples = np.concatenate([inputs(templates[i]) for i in dice.choice(len(templates), 300)])
    mean = samples.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(samples.T))
    basis = (axes[:, -128:] / variances[-128:] ** 0.35).astype(np.float32)
    return lambda values: (values - mean) @ basis


def alignments(
    dice: Generator, corpus: Sequence[Impression], templates: Sequence[Template], network: Callable[[Floats], Floats]
) -> dict[str, list[Alignment]]:
    """By finger. Copies of one image are never aligned with each other, so every pair shows real variation."""
    usable = [i for i, template in enumerate(templates) if len(template.minutiae) >= 4]
    descriptors = {i: to_integers(unit(network(inputs(templates[i])))) for i in usable}

    def paired(i: int, j: int) -> tuple[float, Alignment]:
        first, second = templates[i].minutiae, templates[j].minutiae
        similarity = similarities(descriptors[i], descriptors[j])
        pairing = pair_up(first, second, similarity)
        return pairing.strength, Alignment(i, j, align(first, second, pairing, similarity)[0])

    fingers, sources = defaultdict(list), defaultdict(list)
    for i in usable:
        fingers[corpus[i].sample.finger].append(i)
        sources[corpus[i].sample.source].append(i)
    sure = {}
    for source, members in sources.items():
        strangers = [
            (i, j) for i, j in dice.choice(members, (3000, 2)) if corpus[i].sample.finger != corpus[j].sample.finger
        ]
        sure[source] = np.quantile([paired(i, j)[0] for i, j in strangers], _SURE)
    found, tried = defaultdict(list), 0
    for finger, members in fingers.items():
        mates = [(i, j) for i, j in combinations(members, 2) if corpus[i].sample != corpus[j].sample]
        for choice in dice.permutation(len(mates))[:_PAIRS_A_FINGER]:
            strength, alignment = paired(*mates[choice])
            tried += 1
            if strength > sure[corpus[alignment.first].sample.source] and len(alignment.pairs) >= 5:
                found[finger].append(alignment)
    print(f"aligned {sum(map(len, found.values()))} of {tried} pairs, of {len(found)} fingers", flush=True)
    return found
