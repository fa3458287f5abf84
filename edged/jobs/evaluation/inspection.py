"""What edged makes of one print or of a pair, as a picture and as facts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from edged.api.errors import BadRequestError, PoorQualityError
from edged.api.wire import DEFAULT_FMR
from edged.core.packing import pack
from edged.core.template import Template
from edged.engine.prints.captures import template_of
from edged.engine.stopwatch import Stopwatch
from edged.extraction.extractor import describe
from edged.formats import Capture
from edged.formats.standards.positions import FINGERS
from edged.index.columns import Basis
from edged.jobs.evaluation.pictures import STAGES_A_ROW, coloured, marked, pair_sheet, sheet, stages_sheet
from edged.jobs.evaluation.watson import watson_panels
from edged.matching import matcher
from edged.matching.decision import threshold
from edged.matching.matcher import Matcher
from edged.pattern import CLASSES

FINGERS_A_ROW = 5


@dataclass(frozen=True)
class Inspection:
    picture: Image.Image
    facts: dict[str, Any]
    summary: str
    refusal: PoorQualityError | None = None


def inspect_print(capture: Capture, basis: Basis) -> Inspection:
    """A refused print is drawn too, as far as it got, since that is when people want to look."""
    stages = {} if capture.image is None else {"input at 500 dpi": capture.image}
    try:
        template = template_of(capture, basis.model, Stopwatch(), stages)
    except PoorQualityError as refusal:
        if not stages:
            raise
        return Inspection(stages_sheet(stages, None, refusal.message), {}, refusal.message, refusal)
    pattern = CLASSES[basis.classifier.posterior(template).argmax()] if template.field else None
    facts = {"minutiae": len(template.minutiae), "quality": template.quality, "pattern": pattern}
    summary = f"{len(template.minutiae)} minutiae, quality {template.quality}, pattern {pattern or 'unknown'}"
    return Inspection(stages_sheet(stages, template, summary), facts, summary)


def inspect_fingers(captures: list[Capture], basis: Basis) -> Inspection:
    """Each finger of a slap or a card, as it would be enrolled."""
    panels, fingers = [], []
    for capture in sorted(captures, key=lambda capture: capture.finger):
        name = FINGERS[capture.finger]
        try:
            template = template_of(capture, basis.model, Stopwatch())
        except PoorQualityError as refusal:
            fingers.append({"finger": capture.finger, "refused": refusal.reason})
            blank = np.full((1, 1), 255, np.uint8)
            panels.append((f"{name}: {refusal.reason}", coloured(blank if capture.image is None else capture.image)))
            continue
        fingers.append({"finger": capture.finger, "minutiae": len(template.minutiae), "quality": template.quality})
        panels.append((f"{name}: quality {template.quality}", marked(template, capture.image)))
    summary = f"{len(captures)} fingers, at positions {', '.join(str(each['finger']) for each in fingers)}"
    return Inspection(sheet(panels, FINGERS_A_ROW, summary), {"fingers": fingers}, summary)


def inspect_watson(capture: Capture) -> Inspection:
    if capture.image is None:
        raise BadRequestError("--watson needs an image, and this is a minutiae record.", reason="no_image")
    panels, summary = watson_panels(capture.image)
    return Inspection(sheet(panels, STAGES_A_ROW, summary), {"stages": [title for title, _ in panels]}, summary)


def inspect_pair(captures: list[Capture], templates: list[Template], basis: Basis) -> Inspection:
    model = basis.model
    probe, other = (pack(template, describe(template, model)) for template in templates)
    score = float(Matcher.default().scores(probe, [other])[0])
    least = threshold(DEFAULT_FMR)
    paired = len(matcher.pairs(probe, other))
    facts = {"score": score, "threshold": least, "match": score >= least, "paired": paired}
    summary = f"{'Match' if score >= least else 'No match'}: score {score:.1f}, where verify needs {least:.0f}"
    return Inspection(pair_sheet((probe, other), [capture.image for capture in captures], summary), facts, summary)
