"""The operations that show prints to a person."""

from typing import NamedTuple

import cv2

from edged.api import desk
from edged.api.errors import NotFoundError, PoorQualityError
from edged.api.requests import Print
from edged.core.template import Grey
from edged.engine.context import RequestContext
from edged.engine.prints.captures import decoded, template_of
from edged.engine.prints.probes import Probe, blaming
from edged.gallery.record import Record
from edged.matching.matcher import Matcher

THUMBNAIL_PIXELS = 320
MOST_PICTURED = 4
"""The number of one file's fingers that are shown side by side."""
MOST_COMPARED = 20
"""The number of one file's fingers that are compared."""


class _Shown(NamedTuple):
    template: bytes
    finger: int
    image: Grey | None = None


def picture(request: desk.Picture, context: RequestContext) -> desk.Pictured:
    with blaming(0):
        images = [capture.image for capture in decoded(request.print, context.watch) if capture.image is not None]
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


def compare(request: desk.Compare, context: RequestContext) -> desk.Compared:
    """Draws the best pair of prints. Positions are ignored: a second record of one finger often has it at another."""
    from edged.jobs.pair_picture import draw_pair

    record = context.record(request.subject)
    context.facts.subject = record.id
    if request.print:
        offered = _read(request.print, context)
    else:
        other = context.record(request.other or "")
        context.facts.other = other.id
        offered = _stored(other, context)
    held = _stored(record, context)
    bests = []
    for each in offered:
        context.watch.pace()
        scores = Matcher.default().scores(each.template, [stored.template for stored in held])
        bests.append((float(scores.max()), each, held[scores.argmax()]))
    score, first, second = max(bests, key=lambda best: best[0])
    pair = draw_pair(first.template, second.template, first.image)
    return {
        "score": score,
        "fingers": [first.finger, second.finger],
        "pictures": list(pair.pictures),
        "minutiae": list(pair.minutiae),
        "paired": pair.paired,
    }


def _stored(record: Record, context: RequestContext) -> list[_Shown]:
    prints, _ = context.gallery.prints_of(record.id)
    if not prints:
        raise NotFoundError(f"{record.name!r} has no usable print.", reason="no_finger")
    return [_Shown(stored.template, stored.finger) for stored in prints]


def _read(print_: Print, context: RequestContext) -> list[_Shown]:
    usable, refusals = [], []
    with blaming(0):
        for capture in decoded(print_, context.watch)[:MOST_COMPARED]:
            try:
                template = template_of(capture, context.basis.model, context.watch)
            except PoorQualityError as refusal:
                refusals.append(refusal)
            else:
                packed = Probe.of(template, capture.finger, context.basis, context.watch).template
                usable.append(_Shown(packed, capture.finger, capture.image))
        if not usable:
            raise refusals[0]
    return usable
