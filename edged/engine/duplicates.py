"""The refusal of a finger that is enrolled under another name, in whatever group."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from edged.api.errors import DuplicateError
from edged.engine.comparison import Comparison, Prints
from edged.engine.probes import Probe
from edged.engine.searching import closest
from edged.engine.stopwatch import Stopwatch
from edged.engine.work import Work, belongs
from edged.gallery.person import Person
from edged.gallery.snapshot import Snapshot
from edged.matching.decision import threshold

DUPLICATE_RATE = 0.0001
"""The chance that a new person is refused as someone else. A tenth of identify's, as galleries are loaded in bulk."""


def duplicates(
    person: Person,
    probes: Sequence[Probe],
    prints: Prints,
    snapshot: Snapshot,
    watch: Stopwatch,
    among: Sequence[int] | None = None,
) -> Iterator[tuple[Probe, int]]:
    """Each probe with whoever else has its finger.

    It is searched for alone and at every position: a second name may come with another position.
    """
    least = threshold(DUPLICATE_RATE, snapshot.subjects * len(probes))
    for probe in probes:
        anywhere = replace(probe, columns=replace(probe.columns, fingers=np.zeros(1, np.uint8)))
        comparison = Comparison(prints, snapshot, [anywhere], watch, (person.id, *person.distinct))
        found = closest(comparison, least) if among is None else comparison.candidates(np.array(among, np.uint64))
        yield from ((probe, candidate.owner) for candidate in found if candidate.score >= least)


def refuse_duplicates(person: Person, probes: Sequence[Probe], work: Work, among: Sequence[int] | None = None) -> None:
    for probe, owner in duplicates(person, probes, work.gallery, work.gallery.snapshot, work.watch, among):
        if holder := work.gallery.person(owner):
            work.facts.other = holder.id
            if not belongs(holder, work.groups):
                message = "This finger is already enrolled in another group. An operator can see under what name."
                raise DuplicateError(message, print=probe.source)
            message = f"This finger is already enrolled as {holder.name!r}."
            raise DuplicateError(message, subject=holder.name, print=probe.source)


@contextmanager
def turn_to_add(
    person: Person, probes: Sequence[Probe], work: Work, allow_duplicate: bool
) -> Iterator[Callable[[], None]]:
    """Searches for duplicates beside other requests, and then holds the gallery's turn to change.

    Call what it gives before committing. That checks the subjects who were enrolled during the search.
    """

    def recheck() -> None:
        if newcomers and not allow_duplicate:
            refuse_duplicates(person, probes, work, newcomers)

    with work.newcomers.watched() as newcomers:
        if not allow_duplicate:
            refuse_duplicates(person, probes, work)
        with work.gallery.changing:
            yield recheck
