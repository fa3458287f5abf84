"""Runs every kernel once on synthetic prints, so that each is compiled or loaded before a request needs it."""

from functools import cache

import numpy as np

from edged import extraction
from edged.engine.probes import Probe
from edged.engine.stopwatch import Stopwatch
from edged.gallery.snapshot import Snapshot
from edged.ridges.directional import directional
from edged.ridges.filters import localized
from edged.search import matcher
from edged.search.columns import Basis
from edged.search.narrowing import narrow
from edged.search.scan import distance_table, scan
from edged.search.vote import vote
from edged.synthetic import Finger
from edged.template import Grey


@cache
def _sample() -> Grey:
    return Finger(0).impression(0)


def warm_up(basis: Basis) -> None:
    extraction.warm_up(basis.model)
    image = _sample()
    localized(image)
    directional(image, 10)
    template = extraction.extract(image, basis.model)
    probe = Probe.of(template, 0, basis, Stopwatch())
    bare = Probe.of(extraction.from_minutiae(template.minutiae), 0, basis, Stopwatch())
    matcher.scores(probe.record, [probe.record, bare.record], basis.model)
    snapshot = Snapshot.of(basis, [probe.columns])
    snapshot.owned_by(probe.columns.owners)
    narrow(snapshot.parts, probe.columns, basis, 0.99)
    rows = np.arange(1)
    scan(distance_table(probe.columns), snapshot.parts[0], rows)
    vote(probe.columns, snapshot.parts[0], rows)
