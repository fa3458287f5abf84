"""What the person at the desk is told of each print."""

from collections.abc import Sequence

import numpy as np

from edged.api.errors import PoorQualityError
from edged.api.replies import Seen
from edged.core import packing
from edged.engine.enrol.fingers import Print
from edged.engine.prints.probes import Probe
from edged.index.columns import Columns
from edged.matching.presses import coverage
from edged.pattern import CLASSES

GOOD_QUALITY = 40
"""Quality from which one whole print is enough for its finger."""
ENOUGH_PRESSES = 3
"""Number of presses that is enough for a finger that is never good: a further one would be no better."""


def seen(prints: Sequence[Print], columns: Columns, clusters: Sequence[int]) -> list[Seen]:
    """What is shown of each print. A minutiae record gets no pattern, since its posterior is only the prior."""
    fingers: dict[int, list[Print]] = {}
    for print_, cluster in zip(prints, clusters, strict=True):
        fingers.setdefault(cluster, []).append(print_)
    again = {cluster: not _enough(own) for cluster, own in fingers.items()}
    return [
        Seen(
            finger=print_.finger,
            quality=print_.quality,
            pattern=CLASSES[likeliest] if packing.view(np.frombuffer(print_.template, np.uint8)).has_ridges else None,
            press_again=again[cluster],
        )
        for print_, cluster, likeliest in zip(prints, clusters, columns.posteriors.argmax(axis=1).tolist(), strict=True)
    ]


def _enough(presses: list[Print]) -> bool:
    good = (
        len({press.template for press in presses}) >= ENOUGH_PRESSES
        or max(press.quality for press in presses) >= GOOD_QUALITY
    )
    return good and coverage([press.template for press in presses]).enough


def require_quality(probes: Sequence[Probe], least: int) -> None:
    for probe in probes:
        if probe.quality < least:
            message = f"The print's quality is {probe.quality}, and {least} is needed: press again, flat and still."
            raise PoorQualityError(message, reason="below_min_quality", print=probe.source)
