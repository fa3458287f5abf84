"""Checks, for a request whose files were put together by their names alone, that they are one person's."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from edged.api.errors import MismatchError
from edged.api.wire import Grouping
from edged.engine.enrol.advice import GOOD_QUALITY
from edged.engine.prints.probes import Probe
from edged.engine.search.comparison import mutual_scores
from edged.gallery.stored_print import StoredPrint
from edged.matching.decision import components, threshold
from edged.matching.small import is_small

SURELY_JOINED = 40.0
"""Score from which two files are joined as one person's.

It is above SAME_FINGER, because one chance link makes two people one, and a finger's own prints have many tries.
"""
CHANCE_LINK = 0.001
"""The chance that any two different fingers of a folder are counted as one."""
MOST_FINGERS = 12
"""Most fingers in one person's folder: ten, and two more for prints so distorted that they match no other."""


def require_one_person(grouping: Grouping, held: Sequence[StoredPrint], new: Sequence[Probe]) -> None:
    if grouping == "names" and new:
        _require_matching(held, new)
    elif grouping == "folder" and len(new) > MOST_FINGERS:
        _require_two_hands(new)


def _require_matching(held: Sequence[StoredPrint], new: Sequence[Probe]) -> None:
    """Raises unless all the files match. The error's `strays` do not match the held prints, or else the majority."""
    known = len(held)
    sources = np.array([-1] * known + [probe.source for probe in new])
    scores = mutual_scores([stored.template for stored in held] + [probe.template for probe in new], known)
    chains = components((scores >= SURELY_JOINED) | (sources[:, None] == sources))
    chain_of = dict(zip(sources[known:].tolist(), chains[known:], strict=True))
    ((longest, files),) = Counter(chain_of.values()).most_common(1)
    trusted = 0 if held else longest if 2 * files > len(chain_of) else None
    if strays := [source for source, chain in chain_of.items() if chain != trusted]:
        fault = "do not match each other" if trusted is None else "do not match the subject's others"
        raise MismatchError(
            f"These prints {fault}, so they may be of several people.", reason="grouping", strays=strays
        )


def _require_two_hands(new: Sequence[Probe]) -> None:
    """Raises if there are too many fingers. A poor or small print may match no other, so it is not counted."""
    least = threshold(CHANCE_LINK, math.comb(len(new), 2))
    chains = components(mutual_scores([probe.template for probe in new], 0) >= least)
    clear = [probe.quality >= GOOD_QUALITY and not is_small(probe.template) for probe in new]
    fingers = len({chain for chain, counts in zip(chains, clear, strict=True) if counts})
    if fingers > MOST_FINGERS:
        strays = sorted({probe.source for probe in new})
        raise MismatchError(
            f"These prints are of {fingers} fingers, so of several people.", reason="grouping", strays=strays
        )
