"""The matcher's scores of one person's probes against enrolled subjects."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edged.core.template import Floats
from edged.engine.prints.probes import Probe
from edged.engine.stopwatch import Stopwatch
from edged.gallery.memory.snapshot import Members, Snapshot
from edged.gallery.stored_print import StoredPrint
from edged.index.policy import POLICY
from edged.matching.decision import SAME_FINGER, Finger, components, fused, may_be_same
from edged.matching.matcher import Matcher
from edged.matching.small import is_small, with_mosaics


class Prints(Protocol):
    def fetch(self, ids: Iterable[int]) -> dict[int, StoredPrint]: ...


@dataclass(frozen=True)
class Candidate:
    owner: int
    finger: int
    score: float
    print_id: int
    """The enrolled print that scored highest."""


def mutual_scores(templates: Sequence[bytes], known: int = 0) -> Floats:
    """The score of each pair of one person's templates. The first `known` are not compared with each other."""
    scores = np.zeros((len(templates), len(templates)), np.float32)
    for index in range(max(known, 1), len(templates)):
        scores[index, :index] = Matcher.default().scores(templates[index], templates[:index])
    return scores + scores.T


def same_position(positions: Sequence[int]) -> NDArray[np.bool_]:
    column = np.array(positions)[:, None]
    links: NDArray[np.bool_] = (column == column.T) & (column > 0)
    return links


class Comparison:
    """Scores probes against a snapshot's prints. It remembers each score, so a wider search repeats nothing."""

    def __init__(
        self,
        gallery: Prints,
        snapshot: Snapshot,
        probes: Sequence[Probe],
        watch: Stopwatch,
        ignoring: Collection[int] = (),
        members: Members | None = None,
    ) -> None:
        """The owners in `ignoring` are never candidates. With `members`, a search looks at nobody else."""
        self.gallery = gallery
        self.snapshot = snapshot
        self.probes = [probe.under(snapshot.basis, watch) for probe in probes]
        self.watch = watch
        self.masks = None if members is None else members.masks
        self.subjects = (members or snapshot).subjects
        self.prints = (members or snapshot).prints
        self._ignoring = np.array(list(ignoring), np.uint64)
        self._prints: dict[int, StoredPrint] = {}
        self._held: dict[int, list[int]] = {}
        self._scores: list[dict[int, float]] = [{} for _ in probes]
        self._small = [index for index, probe in enumerate(self.probes) if is_small(probe.template)]
        positions = [probe.finger for probe in probes]
        clusters = [0]
        if len(probes) > 1:
            with watch("match"):
                links = mutual_scores([probe.template for probe in self.probes]) >= SAME_FINGER
            clusters = components(links | same_position(positions))
        self._fingers = list(map(Finger, positions, clusters))

    def scores(self, probe: int, ids: Sequence[int], aside: Callable[[], None] | None = None) -> Floats:
        """One probe's scores against the prints. A print of another position, or one erased since, scores 0."""
        known = self._scores[probe]
        self._fetch(ids)
        position = self.probes[probe].finger
        new = [i for i in ids if i not in known and i in self._prints and may_be_same(position, self._prints[i].finger)]
        if new:
            with self.watch("match"):
                templates = [self._prints[print_id].template for print_id in new]
                scores = Matcher.default().scores(self.probes[probe].template, templates, aside)
            known.update(zip(new, scores.tolist(), strict=True))
        return np.array([known.get(print_id, 0) for print_id in ids], np.float32)

    def candidates(self, owners: NDArray[np.uint64]) -> list[Candidate]:
        """These subjects, best first, each scored on all of its prints against all the probes."""
        if len(self._ignoring):
            owners = owners[~np.isin(owners, self._ignoring)]
        with self.watch("fetch"):
            ids = self.ids_of(owners.tolist())
        scores = np.array([self.scores(probe, ids) for probe in range(len(self.probes))])
        places: dict[int, list[int]] = {}
        for place, print_id in enumerate(ids):
            if print_id in self._prints:
                places.setdefault(self._prints[print_id].owner, []).append(place)
        candidates = []
        for owner, own in places.items():
            prints = [self._prints[ids[place]] for place in own]
            pairs = scores.take(own, axis=1)
            score = fused(
                self._joined(pairs, prints), self._fingers, [Finger(stored.finger, stored.cluster) for stored in prints]
            )
            if score is not None:
                best = int(pairs.max(axis=0).argmax()) if len(own) > 1 else 0
                candidates.append(Candidate(owner, prints[best].finger, score, ids[own[best]]))
        return sorted(candidates, key=lambda candidate: (-candidate.score, candidate.owner))

    def ids_of(self, owners: Sequence[int]) -> list[int]:
        """The ids of all these subjects' prints."""
        if new := [owner for owner in owners if owner not in self._held]:
            self._held |= self.snapshot.holdings(new)
        return [print_id for owner in dict.fromkeys(owners) for print_id in self._held[owner]]

    def prints_of(self, owner: int) -> dict[int, StoredPrint]:
        """A subject's prints by id. A candidate's have been read already."""
        self._fetch(ids := self.ids_of([owner]))
        return {print_id: self._prints[print_id] for print_id in ids if print_id in self._prints}

    def recognised(self, least: float) -> list[set[int]]:
        """For each probe, the owners of the prints that it has scored at least this against."""
        return [{self._prints[i].owner for i, score in known.items() if score >= least} for known in self._scores]

    def forget(self) -> None:
        """Frees the templates, of which an exhaustive search reads more than memory holds."""
        self._prints.clear()
        for known in self._scores:
            known.clear()

    def _joined(self, pairs: Floats, prints: list[StoredPrint]) -> Floats:
        """The pairs' scores, helped by joining each finger's small presses."""
        if len(prints) < 2 or not self._small:
            return pairs
        fingers: dict[int, list[int]] = {}
        for place, stored in enumerate(prints):
            if is_small(stored.template):
                fingers.setdefault(stored.cluster, []).append(place)
        helped = pairs.copy()
        least, most = POLICY.worth_joining
        for presses in fingers.values():
            block = np.ix_(self._small, presses)
            if len(presses) > 1 and least <= pairs[block].max() < most:
                with self.watch("match"):
                    probes = [self.probes[index].template for index in self._small]
                    helped[block] = with_mosaics(probes, [prints[place].template for place in presses], pairs[block])
        return helped

    def _fetch(self, ids: Iterable[int]) -> None:
        if missing := [print_id for print_id in ids if print_id not in self._prints]:
            with self.watch("fetch"):
                self._prints |= self.gallery.fetch(missing)
