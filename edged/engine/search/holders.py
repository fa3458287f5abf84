"""Who else has a finger: the search behind the duplicate check, and behind a suspension that follows a finger."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edged.engine.prints.probes import Probe
from edged.engine.search.comparison import Comparison, Prints
from edged.engine.search.searching import closest
from edged.engine.stopwatch import Stopwatch
from edged.gallery.gallery import Gallery
from edged.gallery.memory.snapshot import Members, Snapshot
from edged.gallery.record import Record
from edged.gallery.stored_print import StoredPrint
from edged.index.columns import Basis, Columns
from edged.index.policy import POLICY
from edged.matching.decision import threshold

DUPLICATE_RATE = 0.0001
"""The chance that a person is taken for someone else. A tenth of identify's, as galleries are loaded in bulk."""


@dataclass(frozen=True)
class Holders:
    """Finds the other subjects who have a finger of `person`, apart from those settled to be somebody else.

    Each probe is searched for alone and at every position, since a second record may have it at another.
    """

    record: Record
    prints: Prints
    snapshot: Snapshot
    watch: Stopwatch

    def anybody(self, probes: Sequence[Probe], among: Sequence[int] | None = None) -> Iterator[tuple[Probe, int]]:
        """Each probe with whoever has its finger, of everybody or of the owners `among`."""
        return self._reaching(probes, self.snapshot.subjects, among)

    def suspended(self, probes: Sequence[Probe], *, surely: bool = False) -> Iterator[tuple[Probe, int]]:
        """Each probe with the suspended subjects who have its finger.

        They are few, so a lower score counts, unless the finger must `surely` be a duplicate.
        """
        members = self.snapshot.suspended
        if not members.prints:
            return iter(())
        among = self.snapshot.owners(members) if members.prints <= POLICY.most_matched_unsearched else None
        return self._reaching(probes, (self.snapshot if surely else members).subjects, among, members)

    def _reaching(
        self, probes: Sequence[Probe], subjects: int, among: Sequence[int] | None, members: Members | None = None
    ) -> Iterator[tuple[Probe, int]]:
        least = threshold(DUPLICATE_RATE, subjects * len(probes))
        ignored = (self.record.id, *self.record.distinct)
        for probe in probes:
            comparison = Comparison(self.prints, self.snapshot, [at_any_position(probe)], self.watch, ignored, members)
            found = closest(comparison, least) if among is None else comparison.candidates(np.array(among, np.uint64))
            yield from ((probe, candidate.owner) for candidate in found if candidate.score >= least)


def at_any_position(probe: Probe) -> Probe:
    return replace(probe, columns=replace(probe.columns, fingers=np.zeros(1, np.uint8)))


def enrolled_probes(gallery: Gallery, subject: int) -> list[Probe]:
    """A subject's stored prints, to search with."""
    while True:
        basis = gallery.snapshot.basis
        prints, columns = gallery.prints_of(subject)
        if basis is gallery.snapshot.basis:  # or else re-indexing in the background has just ended
            return as_probes(prints, columns, basis)


def as_probes(prints: Sequence[StoredPrint], columns: Columns, basis: Basis) -> list[Probe]:
    return [
        Probe(stored.template, columns[row : row + 1], basis.stamp, stored.quality, stored.digest, 0, stored.extractor)
        for row, stored in enumerate(prints)
    ]
