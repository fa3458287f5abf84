"""The operations that show prints to a person."""

from typing import NamedTuple

import cv2

from edged.api import desk
from edged.api.errors import NotFoundError, PoorQualityError
from edged.api.requests import Print
from edged.core.template import Grey
from edged.engine.captures import decoded, template_of
from edged.engine.probes import Probe, blaming
from edged.engine.work import Work
from edged.gallery.person import Person
from edged.matching.matcher import Matcher

THUMBNAIL_PIXELS = 320
MOST_PICTURED = 4
"""The number of one file's fingers that are shown side by side."""
MOST_COMPARED = 20
"""The number of one file's fingers that are compared."""


class _Shown(NamedTuple):
    record: bytes
    finger: int
    image: Grey | None = None


def picture(request: desk.Picture, work: Work) -> desk.Pictured:
    with blaming(0):
        images = [capture.image for capture in decoded(request.print, work.watch) if capture.image is not None]
    if not images:
        return {"image": None}
    shown = images[:MOST_PICTURED]
    height = THUMBNAIL_PIXELS // len(shown)
    widths = (min(max(1, height * image.shape[1] // image.shape[0]), 2 * height) for image in shown)
    row = [
        cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
        for image, width in zip(shown, widths, strict=True)
    ]
    return {"image": cv2.imencode(".jpg", cv2.hconcat(row))[1].tobytes()}


def compare(request: desk.Compare, work: Work) -> desk.Compared:
    """Draws the best pair of prints. Positions are ignored: a second record of one finger often has it at another."""
    from edged.jobs.pair_picture import draw_pair

    person = work.person(request.subject)
    work.facts.subject = person.id
    if request.print:
        offered = _read(request.print, work)
    else:
        other = work.person(request.other or "")
        work.facts.other = other.id
        offered = _stored(other, work)
    held = _stored(person, work)
    bests = []
    for each in offered:
        work.watch.pace()
        scores = Matcher.default().scores(each.record, [stored.record for stored in held])
        bests.append((float(scores.max()), each, held[scores.argmax()]))
    score, first, second = max(bests, key=lambda best: best[0])
    pair = draw_pair(first.record, second.record, first.image)
    return {
        "score": score,
        "fingers": [first.finger, second.finger],
        "pictures": list(pair.pictures),
        "minutiae": list(pair.minutiae),
        "paired": pair.paired,
    }


def _stored(person: Person, work: Work) -> list[_Shown]:
    prints, _ = work.gallery.prints_of(person.id)
    if not prints:
        raise NotFoundError(f"{person.name!r} has no usable print.", reason="no_finger")
    return [_Shown(stored.record, stored.finger) for stored in prints]


def _read(print_: Print, work: Work) -> list[_Shown]:
    usable, refusals = [], []
    with blaming(0):
        for capture in decoded(print_, work.watch)[:MOST_COMPARED]:
            try:
                template = template_of(capture, work.basis.model, work.watch)
            except PoorQualityError as refusal:
                refusals.append(refusal)
            else:
                record = Probe.of(template, capture.finger, work.basis, work.watch).record
                usable.append(_Shown(record, capture.finger, capture.image))
        if not usable:
            raise refusals[0]
    return usable
