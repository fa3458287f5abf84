"""Each device's recent presses, by which the residue that they leave on its sensor is known. They are never stored."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from edged.api.errors import EdgedError, PoorQualityError
from edged.engine.prints.probes import Extraction
from edged.extraction.extractor import without
from edged.extraction.touch import residue_refusal
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.matching.repeats import Press, repeat_of
from edged.ridges.masks import Mask

MOST_PRESSES = 16
"""Most presses kept for a device. More knows residue that outlasts more people, at microseconds a request."""
MOST_DEVICE_BYTES = 4 * 2**20
"""Most bytes kept for a device, so that its large images cannot push out others' presses. A press takes about 30 KB."""
MOST_BYTES = 32 * 2**20
"""Most bytes kept for all devices. Beyond that, the device that has been idle longest is forgotten."""
MOST_SECONDS = 24 * 3600
"""Seconds for which a press is kept.

Longer knows older residue, and keeps a passer-by's ridges in memory for longer.
"""
_ENROLMENT = ""
"""The device name under which enrolments' presses are kept. They may have been made on any door's sensor."""
_MOST_RESIDUE = 0.5
"""The share of a print that may be cut off as residue. More lets in lighter presses, and more stray residue."""
_FIRMER = 1.1
"""How much firmer a repeat must be to take its press's place. At 1, noise would decide."""


@dataclass(frozen=True, eq=False)
class RecentPress:
    press: Press
    time: float
    subjects: set[int] = field(default_factory=set)
    """The ids of the subjects whom the press was recognised as."""


class RecentPresses:
    def __init__(self, gallery: Gallery, clock: Callable[[], float] = time.monotonic) -> None:
        self._gallery = gallery
        self._clock = clock
        self._lock = threading.Lock()
        self._devices: dict[str, list[RecentPress]] = {}
        """Each device's presses. Devices and presses are both in the order in which they were last seen."""
        self._bytes = 0
        gallery.listeners.append(self._forget_erased)

    def __len__(self) -> int:
        with self._lock:
            return sum(map(len, self._devices.values()))

    def screen(
        self, device: str, noted: list[RecentPress], extractions: Iterable[Extraction], *, is_door: bool
    ) -> list[Extraction]:
        """A request's fingers without their residue. Raises PoorQualityError if a print holds nothing else.

        `noted` collects the request's presses, for `attribute`. They have touched the sensor even if it is refused.
        Only a door is held to enrolments' presses, since other callers may send copies of the files that they enrolled.
        """
        read: list[Extraction] = []
        try:
            read.extend(extractions)
        except EdgedError:
            self._without_residue(device, noted, read, is_door)
            raise
        fresh = self._without_residue(device, noted, read, is_door)
        if refused := {each.source for each in read} - {each.source for each in fresh}:
            raise _refusal(min(refused))
        return fresh

    def screen_enrolment(self, gathered: list[RecentPress], extractions: Iterable[Extraction]) -> Iterator[Extraction]:
        """An enrolment's fingers without the residue of any device's decisions, since it may have borrowed the sensor.

        `gathered` collects their presses, for `note_enrolment`.
        """
        with self._lock:
            earlier = [each.press for device, own in self._devices.items() if device != _ENROLMENT for each in own]
        for extraction in extractions:
            if press := _press(extraction):
                repeats = filter(None, (repeat_of(each, press) for each in earlier))
                if marks := [repeat.residue for repeat in repeats if repeat.residue is not None]:
                    if (rest := _cut(extraction, np.logical_or.reduce(marks))) is None:
                        raise _refusal(extraction.source)
                    extraction, press = rest, _press(rest) or press
                gathered.append(RecentPress(press, self._clock()))
            yield extraction

    def note_enrolment(self, gathered: list[RecentPress], subject: int | None = None) -> None:
        """Remembers an enrolment's presses. A desk sends each several times, and each is kept once."""
        for new in gathered[-MOST_PRESSES:]:
            with self._lock:
                earlier = self._devices.get(_ENROLMENT, [])
                same = next((each for each in earlier if np.array_equal(each.press.pixels, new.press.pixels)), None)
            noted = self._note(_ENROLMENT, new, same)
            if subject is not None:
                self.attribute([noted], subject)

    def attribute(self, noted: list[RecentPress], subject: int) -> None:
        """Says whose a request's presses are, so that they are erased with that subject."""
        with self._lock:
            for recent in noted:
                recent.subjects.add(subject)

    def forget_old(self) -> None:
        oldest = self._clock() - MOST_SECONDS
        self._forget(lambda recent: recent.time < oldest)

    def _without_residue(
        self, device: str, noted: list[RecentPress], extractions: list[Extraction], is_door: bool
    ) -> list[Extraction]:
        now = self._clock()
        presses = [_press(extraction) for extraction in extractions]
        with self._lock:
            known = (*self._devices.get(device, ()), *(self._devices.get(_ENROLMENT, ()) if is_door else ()))
        earlier = [recent for recent in known if recent.time >= now - MOST_SECONDS]
        if len(presses) > 1:  # when a request is retried, its lighter frame is no residue of its firmer one
            own = [press.pixels for press in presses if press]
            earlier = [each for each in earlier if not any(np.array_equal(each.press.pixels, one) for one in own)]
        fresh = []
        for extraction, press in zip(extractions, presses, strict=True):
            if press is None:
                fresh.append(extraction)
                continue
            repeats = {recent: repeat for recent in earlier if (repeat := repeat_of(recent.press, press))}
            marks = {recent: repeat.residue for recent, repeat in repeats.items() if repeat.residue is not None}
            resting = next((recent for recent in repeats if recent not in marks), None)
            if marks:
                self._seen_again(device, marks)
                if (rest := _cut(extraction, np.logical_or.reduce([*marks.values()]))) is None:
                    continue
                extraction, press = rest, _press(rest) or press
            noted.append(self._note(device, RecentPress(press, now), resting))
            fresh.append(extraction)
        return fresh

    def _seen_again(self, device: str, seen: Iterable[RecentPress]) -> None:
        """A press whose residue still shows is the last to be pushed out. It grows old all the same."""
        with self._lock:
            self._keep(device, sorted(self._devices.get(device, []), key=set(seen).__contains__))

    def _note(self, device: str, new: RecentPress, resting: RecentPress | None) -> RecentPress:
        """A resting finger keeps one place, with its firmest frame, so that it cannot fade into residue by steps."""
        with self._lock:
            recents = self._devices.get(device, [])
            if resting and resting in recents:
                firmer = new.press.firmness > _FIRMER * resting.press.firmness
                new = RecentPress(new.press if firmer else resting.press, new.time, resting.subjects)
            recents = [*(each for each in recents if each is not resting), new][-MOST_PRESSES:]
            while len(recents) > 1 and _size(recents) > MOST_DEVICE_BYTES:
                del recents[0]
            self._keep(device, recents)
            while self._bytes > MOST_BYTES:
                self._keep(next(iter(self._devices)), [])
        return new

    def _forget_erased(self, sequence: int, change: Change) -> None:
        """Presses go with a subject's last print. After any other change the residue could still open a door."""
        held = self._gallery.snapshot.holdings(record.id for record in change.records) if change.removed else {}
        if gone := {*change.gone, *(subject for subject, prints in held.items() if not prints)}:
            if change.merged_into is None:
                self._forget(lambda recent: not gone.isdisjoint(recent.subjects))
                return
            with self._lock:
                theirs = [each for own in self._devices.values() for each in own if not gone.isdisjoint(each.subjects)]
            self.attribute(theirs, change.merged_into)

    def _forget(self, goes: Callable[[RecentPress], bool]) -> None:
        with self._lock:
            for device, recents in list(self._devices.items()):
                self._keep(device, [recent for recent in recents if not goes(recent)])

    def _keep(self, device: str, recents: list[RecentPress]) -> None:
        """Sets a device's presses, and makes it the last seen."""
        self._bytes += _size(recents) - _size(self._devices.pop(device, []))
        if recents:
            self._devices[device] = recents


def _refusal(source: int) -> PoorQualityError:
    refusal = residue_refusal()
    refusal.details["print"] = source
    return refusal


def _size(recents: list[RecentPress]) -> int:
    return sum(recent.press.size for recent in recents)


def _press(extraction: Extraction) -> Press | None:
    """The extraction's press, or None for a minutiae record, which does not say how firm it was."""
    image = extraction.capture.image
    return None if image is None else Press.of(extraction.template, image, extraction.capture.corner)


def _cut(extraction: Extraction, residue: Mask) -> Extraction | None:
    """The finger beside the residue, if there is one."""
    assert extraction.template.field is not None
    if residue.sum() > _MOST_RESIDUE * extraction.template.field.mask.sum():
        return None
    try:
        return extraction._replace(template=without(extraction.template, residue))
    except PoorQualityError:
        return None
