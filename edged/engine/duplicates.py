"""The refusal of a finger that is enrolled under another name, in whatever group."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edged.api.errors import DuplicateError
from edged.engine.comparison import Comparison
from edged.engine.probes import Probe
from edged.engine.searching import closest
from edged.engine.work import Work, belongs
from edged.gallery.person import Person
from edged.matching.decision import threshold

DUPLICATE_RATE = 0.0001
"""The chance that a new person is refused as someone else. A tenth of identify's, as galleries are loaded in bulk."""


def refuse_duplicates(person: Person, probes: Sequence[Probe], work: Work, among: Sequence[int] | None = None) -> None:
    """Each print is searched for alone and at every position: a second name may come with another position."""
    snapshot = work.gallery.snapshot
    least = threshold(DUPLICATE_RATE, snapshot.subjects * len(probes))
    for probe in probes:
        anywhere = replace(probe, columns=replace(probe.columns, fingers=np.zeros(1, np.uint8)))
        comparison = Comparison(work.gallery, snapshot, [anywhere], work.watch, (person.id, *person.distinct))
        found = closest(comparison, least) if among is None else comparison.candidates(np.array(among, np.uint64))
        for candidate in found:
            if candidate.score >= least and (holder := work.gallery.person(candidate.owner)):
                work.facts.other = holder.id
                if not belongs(holder, work.groups):
                    message = "This finger is already enrolled in another group. An operator can see under what name."
                    raise DuplicateError(message, print=probe.source)
                message = f"This finger is already enrolled as {holder.name!r}."
                raise DuplicateError(message, subject=holder.name, print=probe.source)
