"""Sorts one person's prints into fingers, and refuses positions that the prints contradict."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from edged.api.errors import MismatchError
from edged.core.template import Floats
from edged.engine.prints.probes import Probe
from edged.engine.search.comparison import mutual_scores, same_position
from edged.formats.standards.positions import FINGERS
from edged.gallery.stored_print import StoredPrint
from edged.matching.decision import SAME_FINGER, components
from edged.matching.presses import contradict

SURELY_ONE_FINGER = 70.0
"""Score from which two prints are surely one finger.

It is well above SAME_FINGER, because a hand has many pairs of fingers, and neighbours resemble each other.
"""

Print: TypeAlias = StoredPrint | Probe


def finger_clusters(held: Sequence[StoredPrint], new: Sequence[Print], *, strict: bool = True) -> list[int]:
    """The cluster of each new print: which of the subject's fingers it is of.

    Two fingers at one position are refused, and if `strict`, so is one finger at two positions.
    """
    if not new:
        return []
    everyone: list[Print] = [*held, *new]
    known = len(held)
    scores = mutual_scores([print_.template for print_ in everyone], known)
    declared = same_position([print_.finger for print_ in everyone])
    links = scores >= SAME_FINGER
    links[:known, :known] = declared[:known, :known]
    _require_one_finger_a_position(everyone, known, components(links & declared))
    if strict:
        _require_one_position_a_finger(everyone, scores)
    unused = max((stored.cluster + 1 for stored in held), default=0)
    firsts = components(links | declared)[known:]
    return [held[first].cluster if first < known else unused + first - known for first in firsts]


def _require_one_finger_a_position(everyone: list[Print], known: int, chains: list[int]) -> None:
    """Raises for two fingers at one position. Stored prints are trusted, then the majority. A tie blames both."""
    members: dict[int, list[Print]] = {}
    for print_, chain in zip(everyone, chains, strict=True):
        if print_.finger:
            members.setdefault(chain, []).append(print_)

    def standing(chain: int) -> tuple[bool, int]:
        return chain < known, len(members[chain])

    for trusted, doubted in combinations(sorted(members, key=standing, reverse=True), 2):
        right, wrong = members[trusted], members[doubted]
        finger = right[0].finger
        if wrong[0].finger != finger or not contradict(
            [each.template for each in right], [each.template for each in wrong]
        ):
            continue
        if trusted < known:
            message = f"This print does not match the subject's enrolled {FINGERS[finger]}."
        elif len(right) > len(wrong):
            message = f"This print does not match the other prints of the {FINGERS[finger]}, which agree."
        else:
            message = f"The prints of the {FINGERS[finger]} do not match each other, and either may be the wrong one."
            sources = sorted({print_.source for print_ in right + wrong if isinstance(print_, Probe)})
            raise MismatchError(message, reason="different_fingers", finger=finger, prints=sources)
        raise MismatchError(message, reason="different_fingers", finger=finger, **_source(wrong[0]))


def _require_one_position_a_finger(everyone: list[Print], scores: Floats) -> None:
    for later, earlier in np.argwhere(np.tril(scores >= SURELY_ONE_FINGER)).tolist():
        one, other = everyone[later], everyone[earlier]
        if one.finger and other.finger and one.finger != other.finger:
            message = f"One finger is given as both the {FINGERS[other.finger]} and the {FINGERS[one.finger]}."
            raise MismatchError(message, reason="same_finger", finger=one.finger, **_source(one))


def _source(print_: Print) -> dict[str, Any]:
    return {"print": print_.source} if isinstance(print_, Probe) else {}
