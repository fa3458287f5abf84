"""The operations by which `edged train` reads and replaces a gallery's classifier and cascade."""

from edged.api import replies
from edged.api.requests import Install, Request
from edged.engine.context import RequestContext
from edged.engine.warming import require_fit
from edged.gallery.change import Change
from edged.index.cascade import Cascade
from edged.pattern import Classifier


def fitted(request: Request, context: RequestContext) -> replies.Fitted:
    basis = context.basis
    return {"classifier": basis.classifier.to_bytes(), "cascade": basis.cascade.to_bytes()}


def install(request: Install, context: RequestContext) -> replies.Installed:
    if request.reset:
        context.gallery.reset_fitted(context.watch.pace)
        context.facts.note = "reset"
    else:
        classifier = None if request.classifier is None else Classifier.from_bytes(request.classifier)
        cascade = None if request.cascade is None else Cascade.from_bytes(request.cascade)
        if cascade is not None:
            require_fit(cascade, context.basis.model)
        context.gallery.install(classifier, cascade, context.watch.pace)
    context.commit(Change())
    return {"prints": context.gallery.snapshot.prints}
