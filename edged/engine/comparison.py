"""The matcher's scores of one person's probes against enrolled subjects."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edged.core.cores import spread
from edged.core.template import Floats
from edged.engine.probes import Probe
from edged.engine.stopwatch import Stopwatch
from edged.gallery.segment import Stored
from edged.gallery.snapshot import Snapshot
from edged.matching.decision import SAME_FINGER, Finger, components, fused, may_be_same
from edged.matching.matcher import Matcher

MATCH_BATCH = 32
"""Comparisons worth handing to another core."""


class Prints(Protocol):
    def fetch(self, ids: Iterable[int]) -> dict[int, Stored]: ...


@dataclass(frozen=True)
class Candidate:
    subject: str
    finger: int
    score: float
    print_id: int
    """The enrolled print that scored highest."""


def pair_scores(probe: bytes, records: Sequence[bytes]) -> Floats:
    def match(start: int) -> Floats:
        return Matcher.default().scores(probe, records[start : start + MATCH_BATCH])

    return np.concatenate([np.empty(0, np.float32), *spread(match, range(0, len(records), MATCH_BATCH))])


def alike(records: Sequence[bytes], known: int) -> NDArray[np.bool_]:
    """Which pairs of one person's records the matcher takes for one finger. The first `known` are not compared."""
    links = np.eye(len(records), dtype=np.bool_)
    for index in range(max(known, 1), len(records)):
        links[index, :index] = pair_scores(records[index], records[:index]) >= SAME_FINGER
    return links | links.T


def same_position(positions: Sequence[int]) -> NDArray[np.bool_]:
    column = np.array(positions)[:, None]
    links: NDArray[np.bool_] = (column == column.T) & (column > 0)
    return links


class Comparison:
    """Remembers each pair's score, so that a search that widens compares nothing twice."""

    def __init__(
        self,
        gallery: Prints,
        snapshot: Snapshot,
        probes: Sequence[Probe],
        watch: Stopwatch,
        ignoring: int | None = None,
    ) -> None:
        """The owner `ignoring` is never a candidate."""
        self.gallery = gallery
        self.snapshot = snapshot
        self.probes = [probe.under(snapshot.basis, watch) for probe in probes]
        self.watch = watch
        self._ignoring = ignoring
        self._prints: dict[int, Stored] = {}
        self._scores: list[dict[int, float]] = [{} for _ in probes]
        positions = [probe.finger for probe in probes]
        groups = [0]
        if len(probes) > 1:
            with watch("match"):
                links = alike([probe.record for probe in self.probes], 0)
            groups = components(links | same_position(positions))
        self._fingers = list(map(Finger, positions, groups))

    def scores(self, probe: int, ids: Sequence[int]) -> Floats:
        """A print of another position scores 0, as does one that has been erased since the snapshot."""
        known = self._scores[probe]
        self._fetch(ids)
        position = self.probes[probe].finger
        new = [i for i in ids if i not in known and i in self._prints and may_be_same(position, self._prints[i].finger)]
        if new:
            with self.watch("match"):
                records = [self._prints[print_id].record for print_id in new]
                scores = pair_scores(self.probes[probe].record, records)
            known.update(zip(new, scores.tolist(), strict=True))
        return np.array([known.get(print_id, 0) for print_id in ids], np.float32)

    def candidates(self, owners: NDArray[np.uint64]) -> list[Candidate]:
        """These subjects, best first, each scored on all of its prints against all the probes."""
        if self._ignoring is not None:
            owners = owners[owners != np.uint64(self._ignoring)]
        with self.watch("fetch"):
            ids = self.snapshot.owned_by(owners).ids.tolist()
        scores = np.stack([self.scores(probe, ids) for probe in range(len(self.probes))])
        places: dict[str, list[int]] = {}
        for place, print_id in enumerate(ids):
            if print_id in self._prints:
                places.setdefault(self._prints[print_id].subject, []).append(place)
        candidates = []
        for subject, own in places.items():
            prints = [self._prints[ids[place]] for place in own]
            pairs = scores.take(own, axis=1)
            score = fused(pairs, self._fingers, [Finger(stored.finger, stored.group) for stored in prints])
            if score is not None:
                best = int(pairs.max(axis=0).argmax()) if len(own) > 1 else 0
                candidates.append(Candidate(subject, prints[best].finger, score, ids[own[best]]))
        return sorted(candidates, key=lambda candidate: (-candidate.score, candidate.subject))

    def forget(self) -> None:
        """Frees the records, of which an exhaustive search reads more than memory holds."""
        self._prints.clear()
        for known in self._scores:
            known.clear()

    def _fetch(self, ids: Iterable[int]) -> None:
        with self.watch("fetch"):
            self._prints |= self.gallery.fetch(print_id for print_id in ids if print_id not in self._prints)
