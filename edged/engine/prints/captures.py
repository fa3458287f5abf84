"""From a print's file to its single fingers, and from each to its template."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from edged import formats
from edged.api.errors import BadRequestError, PoorQualityError, TooLargeError
from edged.api.requests import Print
from edged.core.template import DPI, Grey, Template
from edged.engine.stopwatch import Stopwatch
from edged.extraction.extractor import extract, from_minutiae
from edged.extraction.model import Model
from edged.extraction.slaps import split, split_if_several
from edged.formats import Capture
from edged.formats.choosing import no_such_finger
from edged.formats.geometry import rescale_image
from edged.formats.images.layouts import best_fit
from edged.formats.standards.impressions import UNKNOWN
from edged.formats.standards.positions import SLAPS, position_name


def decoded(print_: Print, watch: Stopwatch, skipped: list[str] | None = None) -> list[Capture]:
    """Each finger in the print, at least one. A slap in which none is found does not spoil the rest of a card."""
    skipped = [] if skipped is None else skipped
    with watch("decode"):
        read = formats.read(**vars(print_), skipped=skipped)
    alone = {capture.finger for capture in read} - {0}
    captures, refusals = [], []
    for capture in read:
        try:
            with watch("extract"):
                fingers = _fingers(capture)
        except PoorQualityError as refusal:
            refusals.append(refusal)
            skipped.append(f"{position_name(capture.finger)}: {refusal.message}")
            continue
        if capture.finger in SLAPS:
            picked = print_.finger not in (0, capture.finger)
            fingers = [
                each for each in fingers if (each.finger == print_.finger if picked else each.finger not in alone)
            ]
        captures += fingers
    if not captures:
        raise refusals[0] if refusals else no_such_finger(print_.finger)
    return captures


def _fingers(capture: Capture) -> list[Capture]:
    """The capture's single fingers. A container, which gives the impression type, is believed if it names one."""
    if capture.image is None or (capture.finger not in (0, *SLAPS) and capture.impression != UNKNOWN):
        return [capture]
    network = Model.default().flow
    if capture.finger in SLAPS:
        cuts = split(capture.image, capture.finger, network)
    else:
        cuts = split_if_several(capture.image, network)
    return [replace(capture, image=cut.image, finger=cut.finger, corner=cut.corner) for cut in cuts] or [capture]


def only_capture(print_: Print, watch: Stopwatch) -> Capture:
    """The one finger of a print, for the operations that take one. Of several views of that finger, the first."""
    captures = decoded(print_, watch)
    fingers = sorted({capture.finger for capture in captures})
    if len(captures) > 1 and any(capture.corner for capture in captures) and (print_.finger or not fingers[0]):
        message = f"The image holds {len(captures)} fingers, and this takes one. Crop it, or press one finger."
        raise BadRequestError(message, reason="several_fingers")
    if len(fingers) > 1:
        message = f"The file holds fingers {', '.join(map(str, fingers))}. Choose one with `finger`."
        raise BadRequestError(message, reason="several_fingers")
    return captures[0]


def template_of(capture: Capture, model: Model, watch: Stopwatch, pictures: dict[str, Grey] | None = None) -> Template:
    """The capture's template. `pictures` collects the stages of extraction."""
    with watch("extract"):
        if capture.image is None:
            assert capture.minutiae is not None
            return from_minutiae(capture.minutiae)
        try:
            return extract(capture.image, model, pictures, capture.dpi)
        except PoorQualityError as refusal:
            if advice := _other_layout(capture, model):
                message = f"These pixels are no fingerprint as they were declared. {advice}"
                raise PoorQualityError(message, reason="not_a_finger") from refusal
            raise


def _other_layout(capture: Capture, model: Model) -> str | None:
    """What to declare, if raw pixels show a finger when they are read another way."""
    if capture.sensor is None or capture.corner or (layout := capture.sensor.layout) is None:
        return None
    fit = best_fit(capture.sensor.data)
    if fit is None or (fit.pixels.shape[1], fit.bits) == (layout.width, layout.bits):
        return None
    with suppress(PoorQualityError, TooLargeError):
        extract(np.array(rescale_image(fit.pixels, (DPI / capture.dpi,) * 2), order="C"), model)
        return fit.advice(len(capture.sensor.data), layout.width, layout.height)
    return None
