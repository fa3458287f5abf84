"""The vote against a plain statement of the same thing, and what it is for."""

import numpy as np
import pytest

from edged.core import packing
from edged.core.intrinsics import SUMMED_BYTES
from edged.core.vectors import unit
from edged.index import overlay, support
from edged.index.centroids import CODE_REACH, SIDE
from edged.index.postings import LEVELS
from edged.index.query import LIKENESS_SCALE, Query
from edged.index.vote import FLOOR, PAIRED_POWER, PRINT_POWER, PROBE_POWER, vote


def query_of(fingers, finger):
    return Query.of(packing.pack(*fingers.described(finger)), fingers.basis.centroids)


def likenesses(query, words):
    octets = words.view(np.uint8).reshape(-1, 8)
    parts = (query.table[part, octets[:, byte]].astype(int) for part, byte in enumerate(SUMMED_BYTES))
    return sum(parts).T[: len(query.places)]


def spots_and_headings(words):
    angle, x, y = words >> np.array([[30], [36], [42]]) & LEVELS - 1
    return x + 1j * y, np.exp(2j * np.pi * angle / LEVELS)


def fading(apart, reach):
    return np.maximum(1 - abs(apart / reach) ** 2, 0) ** 2


def left_over(spots, headings, others, other_headings):
    apart = np.subtract.outer(spots, others)
    covered = np.minimum(fading(apart, overlay.COVER).sum(axis=1) / overlay.FULL_COVER, 1)
    twist = abs(np.subtract.outer(headings, other_headings) / overlay.MEETING_TURN) ** 2
    met = np.maximum(1 - abs(apart / overlay.MEETING) ** 2 - twist, 0).max(axis=1)
    return covered * np.maximum(1 - overlay.MEETING_GAIN * met, 0)


def plain_vote(query, words):
    likeness = likenesses(query, words)
    claims = {likeness[own].argmax(): own for own in np.argsort(likeness.max(axis=1), kind="stable")}
    other, own = np.array([pair for pair in claims.items() if likeness[pair[::-1]] > FLOOR]).T
    weights = likeness[own, other] - FLOOR
    (spots, headings), enrolled = spots_and_headings(query.places), spots_and_headings(words)
    here, there, turns = spots[own], enrolled[0][other], enrolled[1][other] / headings[own]
    mean = (turns[:, None] + turns) / 2
    near, far = np.subtract.outer(here, here), np.subtract.outer(there, there)
    miss = abs(far - near * mean) ** 2 / (support.SHIFT**2 + abs(support.STRETCH * near) ** 2)
    supports = np.maximum(1 - miss - 4 * (1 - abs(mean) ** 2) / support.TURN**2, 0) @ weights
    trust = weights * supports**3 / (weights @ supports**3)
    centred, other_centred = here - trust @ here, there - trust @ there
    turn = trust @ (other_centred * centred.conj() + overlay.INERTIA * turns)
    turn /= trust @ abs(centred) ** 2 + overlay.INERTIA
    moved = trust @ there + turn * (spots - trust @ here)
    pulls = trust * fading(np.subtract.outer(moved, moved[own]), overlay.BENDING)
    laid = moved + pulls @ (there - moved[own]) / (pulls.sum(axis=1) + overlay.STIFFNESS), headings * turn / abs(turn)
    against = (1 + left_over(*enrolled, *laid).sum()) ** PRINT_POWER
    against *= (1 + query.qualities @ left_over(*laid, *enrolled)) ** PROBE_POWER
    return np.sqrt(weights @ supports) / weights.sum() ** PAIRED_POWER / against


def test_the_table_gives_the_likeness_to_what_a_word_stands_for(fingers):
    centroids, finger = fingers.basis.centroids, fingers.new(20)
    words = fingers.columns([fingers.again(finger)]).words[0, :20]
    coarse, fine = np.divmod(words >> 48 & 0xFFFF, SIDE)
    signs = (words[:, None] >> np.arange(len(centroids.axes)) & 1) * 2 - 1
    meant = centroids.coarse[coarse] + centroids.fine[fine] + CODE_REACH * signs @ centroids.axes
    assert np.abs(likenesses(query_of(fingers, finger), words) - LIKENESS_SCALE * finger[1] @ meant.T).max() < 5


@pytest.mark.parametrize("count", [1, 5, 17, 30, 64, 128])
def test_the_vote_is_the_pairs_support_over_what_they_leave(fingers, count):
    finger = fingers.new(count)
    finger[0][:, :2] *= 0.6
    query = query_of(fingers, finger)
    mates = [fingers.again(finger, turn=turn) for turn in (0, 1, 3, 5)]
    for minutiae, _ in mates:
        minutiae[:, :2] += fingers.dice.normal(0, 6, (count, 2))
    shuffled = (fingers.dice.permutation(mates[0][0]), mates[0][1])
    columns = fingers.columns([*mates, shuffled, fingers.new(0)])
    scores = vote(query, columns.words, columns.counts)
    for score, words, size in zip(scores[:5], columns.words, columns.counts, strict=False):
        assert score == pytest.approx(plain_vote(query, words[:size]), rel=0.002)
    assert count < 10 or scores[:4].min() > 2 * scores[4]
    assert scores[5] == 0
    assert not vote(query._replace(places=query.places[:0]), columns.words, columns.counts).any()


def test_a_mate_that_overlaps_little_outvotes_a_stranger_with_as_many_pairs(fingers):
    minutiae, descriptors = finger = fingers.new(28)
    minutiae[:, :2] *= 0.6
    shared = minutiae[:, 0] > np.quantile(minutiae[:, 0], 0.7)
    others, other_descriptors = fingers.new(np.count_nonzero(~shared))
    others[:, :2] *= 0.6
    described = unit(np.r_[descriptors[shared], other_descriptors])
    mate, stranger = (np.r_[minutiae[shared], np.add(others, (shift, 0, 0))] for shift in (230, 0))
    columns = fingers.columns([(mate, described), (stranger, described)])
    for_mate, for_stranger = vote(query_of(fingers, finger), columns.words, columns.counts)
    assert for_mate > 2 * for_stranger
