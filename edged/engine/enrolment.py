"""The checks between a request to enrol and its commit: exists, mismatch and duplicate."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from edged.api.errors import DuplicateError, ExistsError, MismatchError, NotFoundError, TooLargeError
from edged.api.requests import MOST_ENROLLED, Enrolment
from edged.engine.comparison import Comparison, alike, same_position
from edged.engine.probes import Probe
from edged.engine.searching import closest
from edged.engine.stopwatch import Stopwatch
from edged.formats.positions import FINGERS
from edged.gallery.gallery import Gallery
from edged.gallery.segment import Stored
from edged.gallery.snapshot import owner_of
from edged.index.columns import Columns
from edged.matching.decision import components, threshold

DUPLICATE_RATE = 0.0001
"""The chance that a new person is refused as someone else. A tenth of identify's, as galleries are loaded in bulk."""


@dataclass(frozen=True)
class Change:
    probes: list[Probe]
    groups: list[int]
    removed: Columns | None


def nobody(subject: str) -> NotFoundError:
    return NotFoundError(f"Nobody is enrolled as {subject!r}.", reason="no_subject")


class Enroller:
    """Searches for duplicates side by side, and then checks only the subjects who were enrolled meanwhile in turn."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._watchers: dict[int, list[int]] = {}

    def enroll(self, request: Enrolment, probes: Sequence[Probe], watch: Stopwatch) -> tuple[list[Stored], Columns]:
        """Returns all the subject's prints, once the new ones are on disk."""
        gallery = self._gallery
        distinct: dict[tuple[str, int, bytes], Probe] = {}
        for probe in probes:
            distinct.setdefault((probe.digest, probe.finger, probe.record), probe.under(gallery.snapshot.basis, watch))
        probes = list(distinct.values())
        with self._watching() as newcomers:
            before = gallery.prints_of(request.subject)
            change = _change(request, probes, *before, watch)
            if change is None:
                return before
            if not request.allow_duplicate:
                self._refuse_duplicates(request.subject, change.probes, None, watch)
            with gallery.changing:
                now = gallery.prints_of(request.subject)
                if not np.array_equal(now[1].ids, before[1].ids):
                    return self.enroll(request, probes, watch)
                if newcomers and not request.allow_duplicate:
                    self._refuse_duplicates(request.subject, change.probes, newcomers, watch)
                self._commit(request.subject, change, watch)
                return gallery.prints_of(request.subject)

    @contextmanager
    def _watching(self) -> Iterator[list[int]]:
        """Collects the owners of the prints that are stored from now on."""
        newcomers: list[int] = []
        self._watchers[id(newcomers)] = newcomers
        try:
            yield newcomers
        finally:
            del self._watchers[id(newcomers)]

    def _commit(self, subject: str, change: Change, watch: Stopwatch) -> None:
        probes = [probe.under(self._gallery.snapshot.basis, watch) for probe in change.probes]
        prints = [
            Stored(subject, probe.finger, group, probe.quality, probe.digest, probe.record)
            for probe, group in zip(probes, change.groups, strict=True)
        ]
        with watch("store"):
            self._gallery.commit(prints, Columns.joined([probe.columns for probe in probes]), change.removed)
        for newcomers in list(self._watchers.values()):
            newcomers.append(owner_of(subject))

    def _refuse_duplicates(self, subject: str, probes: list[Probe], among: list[int] | None, watch: Stopwatch) -> None:
        """Each print is searched for alone and at every position: a second name may come with another position."""
        snapshot = self._gallery.snapshot
        least = threshold(DUPLICATE_RATE, snapshot.subjects * len(probes))
        for probe in probes:
            anywhere = replace(probe, columns=replace(probe.columns, fingers=np.zeros(1, np.uint8)))
            comparison = Comparison(self._gallery, snapshot, [anywhere], watch, ignoring=owner_of(subject))
            found = closest(comparison, least) if among is None else comparison.candidates(np.array(among, np.uint64))
            if found and (best := found[0]).score >= least:
                message = f"This finger is already enrolled as {best.subject!r}."
                raise DuplicateError(message, subject=best.subject, print=probe.source)


def _change(
    request: Enrolment, probes: list[Probe], prints: list[Stored], columns: Columns, watch: Stopwatch
) -> Change | None:
    """What the request does to a subject who has these prints, or None if it has been done already."""
    held = {(stored.digest, stored.finger) for stored in prints}
    offered = {(probe.digest, probe.finger) for probe in probes}
    if offered == held or (offered < held and request.mode != "replace"):
        return None
    if prints and request.mode == "new":
        message = f"{request.subject!r} is already enrolled. Use mode 'add' for more prints, or 'replace' to swap them."
        raise ExistsError(message)
    if not prints and request.mode != "new":
        raise nobody(request.subject)
    staying = prints if request.mode == "add" else []
    new = [probe for probe in probes if not staying or (probe.digest, probe.finger) not in held]
    if len(staying) + len(new) > MOST_ENROLLED:
        raise TooLargeError(f"A subject has at most {MOST_ENROLLED} prints.", reason="too_many_prints")
    with watch("match"):
        groups = _groups(staying, new)
    return Change(new, groups, columns if request.mode == "replace" else None)


def _groups(staying: list[Stored], new: list[Probe]) -> list[int]:
    """Which of the subject's fingers each new print is of. Refuses two fingers at one position."""
    everyone: list[Stored | Probe] = [*staying, *new]
    known = len(staying)
    positions = [print_.finger for print_ in everyone]
    declared = same_position(positions)
    links = alike([print_.record for print_ in everyone], known)
    links[:known, :known] = declared[:known, :known]
    joined = components(links & declared)
    for index, probe in enumerate(new, known):
        if probe.finger and joined[index] != positions.index(probe.finger):
            message = f"This print does not match the subject's other prints of the {FINGERS[probe.finger]}."
            raise MismatchError(message, print=probe.source, finger=probe.finger)
    unused = max((stored.group + 1 for stored in staying), default=0)
    return [staying[first].group if first < known else unused + first - known for first in components(links)[known:]]
