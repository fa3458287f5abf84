"""What edged makes of one print or of a pair, as a picture and as facts."""

from dataclasses import dataclass
from typing import Any

from PIL import Image

from edged.api.errors import PoorQualityError
from edged.api.wire import DEFAULT_FMR
from edged.core.record import pack
from edged.core.template import Template
from edged.extraction.extractor import describe, extract, from_minutiae
from edged.formats import Capture
from edged.index.columns import Basis
from edged.jobs.evaluation.pictures import pair_sheet, stages_sheet
from edged.matching import matcher
from edged.matching.decision import threshold
from edged.matching.matcher import Matcher
from edged.pattern import CLASSES


@dataclass(frozen=True)
class Inspection:
    picture: Image.Image
    facts: dict[str, Any]
    summary: str
    refusal: PoorQualityError | None = None


def inspect_print(capture: Capture, basis: Basis) -> Inspection:
    """A refused print is drawn too, as far as it got, since that is when people want to look."""
    stages = {} if capture.image is None else {"input at 500 dpi": capture.image}
    if capture.minutiae is not None:
        template = from_minutiae(capture.minutiae)
    else:
        assert capture.image is not None
        try:
            template = extract(capture.image, basis.model, stages)
        except PoorQualityError as refusal:
            return Inspection(stages_sheet(stages, None, refusal.message), {}, refusal.message, refusal)
    pattern = CLASSES[basis.classifier.posterior(template).argmax()] if template.field else None
    facts = {"minutiae": len(template.minutiae), "quality": template.quality, "pattern": pattern}
    summary = f"{len(template.minutiae)} minutiae, quality {template.quality}, pattern {pattern or 'unknown'}"
    return Inspection(stages_sheet(stages, template, summary), facts, summary)


def inspect_pair(captures: list[Capture], templates: list[Template], basis: Basis) -> Inspection:
    model = basis.model
    probe, other = (pack(template, describe(template, model)) for template in templates)
    score = float(Matcher.default().scores(probe, [other])[0])
    least = threshold(DEFAULT_FMR)
    paired = len(matcher.pairs(probe, other))
    facts = {"score": score, "threshold": least, "match": score >= least, "paired": paired}
    summary = f"{'Match' if score >= least else 'No match'}: score {score:.1f}, where verify needs {least:.0f}"
    return Inspection(pair_sheet((probe, other), [capture.image for capture in captures], summary), facts, summary)
