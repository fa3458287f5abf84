"""The operations on one image that search nothing."""

import cv2

from edged.api.errors import BadRequestError
from edged.api.replies import Classified, Enhanced
from edged.api.requests import Classify, Enhance
from edged.core.template import Grey
from edged.engine.context import RequestContext
from edged.engine.prints.captures import only_capture
from edged.engine.prints.probes import blaming
from edged.engine.stopwatch import Stopwatch
from edged.extraction import extractor
from edged.pattern import CLASSES
from edged.ridges.directional import directional
from edged.ridges.filters import localized


def classify(request: Classify, context: RequestContext) -> Classified:
    basis, watch = context.basis, context.watch
    with blaming(0):
        image = _image(request, watch)
        with watch("extract"):
            template = extractor.extract(image, basis.model)
    with watch("classify"):
        posterior = dict(zip(CLASSES, basis.classifier.posterior(template).tolist(), strict=True))
    pattern = max(posterior, key=posterior.__getitem__)
    rejected = bool(posterior[pattern] < basis.classifier.threshold)
    return {"pattern": pattern, "confidence": posterior[pattern], "posterior": posterior, "rejected": rejected}


def enhance(request: Enhance, context: RequestContext) -> Enhanced:
    basis, watch = context.basis, context.watch
    with blaming(0):
        image = _image(request, watch)
        with watch("enhance"):
            match request.filter:
                case "contextual":
                    enhanced = extractor.enhance(image, basis.model)
                case "localized":
                    enhanced = localized(image)
                case "directional10":
                    enhanced = directional(image, 10)
                case "directional6":
                    enhanced = directional(image, 6)
            return {"image": cv2.imencode(".png", enhanced)[1].tobytes()}


def _image(request: Classify | Enhance, watch: Stopwatch) -> Grey:
    image = only_capture(request.print, watch).image
    if image is None:
        raise BadRequestError(f"{request.op} needs an image, and this is a minutiae record.", reason="no_image")
    return image
