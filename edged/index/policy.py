"""The fitted numbers that decide how far a search looks. Each trades time against mates that are lost.

None of them alters the score of a pair or a threshold. The constants of the sift's and the vote's formulas stand beside
their kernels, because numba compiles them in and its cache would not notice a change made here.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple


class Weighing(NamedTuple):
    """How the postings of a visited list are weighed as hits."""

    step: float = 0.075
    """Distance along a code's axis for which a disagreeing bit costs 1. A shorter one rejects more postings."""
    centroid: float = 40.0
    """Weight of a cosine of 1 with the list's centroid. A higher one trusts the list more, and the code less."""
    floor: float = 29.0
    """Amount taken off every weight. A lower one lets through more hits, which take time and are mostly strangers'."""
    crowding: float = 1.0
    """Share of the nearest centroid's cosine that is discounted. More favours minutiae that few strangers have."""
    breadth: int = 8
    """Number of nearest coarse vectors whose lists may be visited. More reaches fainter mates, and is slower."""
    longest: int = 256
    """Most postings read of a list in each part, eight times the usual. More reads minutiae that everybody has."""


_USUAL, _LENIENT, _FAINT = Weighing(), Weighing(floor=26.5, breadth=12), Weighing(floor=23.0, breadth=24)


@dataclass(frozen=True)
class SearchPolicy:
    # The inverted lists, the sift and the vote. More of each loses fewer mates, and takes longer.
    visited_of_a_million: int = 1400
    """Lists that a usual look reads among a million prints."""
    visited_power: float = -0.15
    """Power of the gallery's size that scales the lists read. Mates that reach a higher threshold need fewer."""
    most_visited: int = 3000
    """Most lists that a usual look reads, which bounds the time spent on a small gallery."""
    shortlisted: tuple[int, float] = (3000, 0.003)
    """Prints whose hits are sifted: a fixed number, and a share of the prints searched."""
    voted: tuple[int, float] = (250, 0.00035)
    """Prints that get a vote: a fixed number, and a share of the prints searched."""
    fewest_voted: int = 14
    """Fewest prints voted on in any part, since prints that were enrolled together often come from one sensor."""
    sifted_from: float = 2
    """Prints for each one to be voted on, up to which all get a vote. More spares small galleries the sift's losses."""
    postings_a_subject: int = 8
    """Postings read of a long list for each subject sought. More finds an image that is enrolled many times."""
    usual_weighing: Weighing = _USUAL
    """Weighing for a first look with an image: the quickest."""
    lenient_weighing: Weighing = _LENIENT
    """Weighing for a second look and for enrolled minutiae records. It reads more hits to find less alike mates."""
    faint_weighing: Weighing = _FAINT
    """Weighing for a probe that is a minutiae record or a small press: the slowest, as few minutiae are near."""

    # The class bins and projection windows, which in `identify` weight a vote and drop nothing.
    hit_rate: float = 0.95
    """Share of mates that the bins and windows pass. A higher one also gives more strangers the survivor's weight."""
    survivor_weight: float = 1.15
    """Factor on the vote of a print that passes them. A higher one buries the mates that do not."""

    # The looks.
    glance_from: int = 20_000
    """Number of prints above which the first look is a glance. Below it, the usual effort costs little."""
    glance_care: float = 0.4
    """Factor on a glance's effort. A higher one slows every match, and spares a few the second look."""
    promising_vote: float = 35.0
    """Vote from which a glance is matched. 24 of 25 mates reach it, and seldom one of a million strangers."""
    wide_visits: float = 3.5
    """Factor on the lists that the second look reads. More finds mates with few hits, and slows every refusal."""
    wide_voted: int = 600
    """Fewest prints voted on in the second look. More finds the faint mates that reach a small gallery's threshold."""
    weak_care: float = 2
    """Factor on the effort for a minutiae record or a small press, whose mates are otherwise lost more often."""
    widening: int = 4
    """Factor on the subjects sought while all those found reach the threshold. A higher one repeats less often."""
    most_reaching: int = 500
    """Number of subjects at which that widening stops, which bounds the time for a finger enrolled many times."""

    # The matcher.
    first_matched: int = 8
    """Fewest subjects that `identify` matches. More forgives a worse vote, and slows every request."""
    matched: tuple[int, float, float] = (6, 4, 0.35)
    """Subjects matched in a careful look: a fixed number, more for a million prints, and the power of that growth."""
    weak_matched: int = 4
    """Factor on the subjects matched with a minutiae record on either side, whose votes rank worse."""
    small_matched: int = 160
    """Prints matched for a small press with `few_minutiae`. More finds more mates, at a millisecond each."""
    few_minutiae: int = 10
    """Number of minutiae above which a small press's vote is trusted more. A higher one matches more prints."""
    runners_up: int = 3
    """Subjects beyond the limit who are scored on all their prints. More lets fusion lift one from further down."""
    worth_joining: tuple[float, float] = (12.0, 110.0)
    """Range of best scores in which a finger's small presses are joined. A wider one spends time on plain answers."""
    exhaustive_batch: int = 128
    """Prints that an exhaustive search matches before it gives way. More is quicker, and keeps doors waiting."""
    most_matched_unsearched: int = 8
    """Most prints of suspended subjects that are all matched. For more, the index is quicker and may lose one."""
    likely_vote: float = 20.0
    """Vote from which a damaged print turns "no match" into an error. A lower one does so for more strangers."""

    def most_matched(self, prints: int) -> int:
        """Subjects for the matcher, unless more are asked for: 7 of 10,000 prints, 10 of a million, 15 of ten."""
        fixed, of_a_million, power = self.matched
        return fixed + math.ceil(of_a_million * math.pow(prints / 1e6, power))


POLICY = SearchPolicy()
