"""From an image, or a record's minutiae, to a template and its description."""

import cv2
import numpy as np

from edged.core import record
from edged.core.network import sigmoid
from edged.core.template import MOST_MINUTIAE, QUALITY, Description, Floats, Grey, Minutiae, RidgeField, Template
from edged.extraction.model import Model
from edged.extraction.quality import distances, quality, require_minutiae, require_ridges
from edged.extraction.resolution import require_resolution
from edged.minutiae.detection import find_candidates, select
from edged.ridges.analysis import analyse
from edged.ridges.contrast import SHRINK
from edged.ridges.filters import to_grey

RECORD_QUALITY = 0.8
"""Given to every minutia of a record: vendors' own figures share no scale."""
_SAME_MINUTIA = 3.0
"""Pixels within which a record lists one minutia twice."""


def extract(image: Grey, model: Model, pictures: dict[str, Grey] | None = None) -> Template:
    """Raises PoorQualityError, with advice. `pictures` collects the stages, even then."""
    ridges = analyse(image, model.flow)
    if pictures is not None:
        stages = {"normalised": ridges.normalised, "restored": ridges.restored, "filtered": ridges.waves[0]}
        pictures.update({name: _picture(darkness, image) for name, darkness in stages.items()})
    require_resolution(image, ridges.field, model.flow)
    require_ridges(ridges.field)
    candidates, cues = find_candidates(ridges)
    minutiae = select(candidates, sigmoid(model.minutia_quality(cues)[:, 0]))
    return _accepted(minutiae, ridges.field)


def enhance(image: Grey, model: Model) -> Grey:
    """The contextual filter's output."""
    return _picture(analyse(image, model.flow).waves[0], image)


def from_minutiae(minutiae: Minutiae) -> Template:
    """The template of a minutiae record. Raises PoorQualityError."""
    best = minutiae[np.argsort(-minutiae[:, QUALITY], kind="stable")[:MOST_MINUTIAE]]
    best = best[~np.tril(distances(best) < _SAME_MINUTIA, -1).any(axis=1)]
    best[:, QUALITY] = RECORD_QUALITY
    return _accepted(best, None)


def describe(template: Template, model: Model) -> Description:
    return model.describer(template)


def _accepted(minutiae: Minutiae, field: RidgeField | None) -> Template:
    template = Template(minutiae, field, quality(minutiae))
    require_minutiae(template)
    return record.rounded(template)


def _picture(darkness: Floats, image: Grey) -> Grey:
    brightness = cv2.resize(-darkness, None, fx=SHRINK, fy=SHRINK, interpolation=cv2.INTER_CUBIC)
    return to_grey(brightness[: image.shape[0], : image.shape[1]].astype(np.float32))
