"""The operations by which `edged train` reads and replaces a gallery's classifier and cascade."""

from edged.api import replies
from edged.api.requests import Install, Request
from edged.engine.warming import require_fit
from edged.engine.work import Work
from edged.gallery.change import Change
from edged.index.cascade import Cascade
from edged.pattern import Classifier


def fitted(request: Request, work: Work) -> replies.Fitted:
    basis = work.basis
    return {"classifier": basis.classifier.to_bytes(), "cascade": basis.cascade.to_bytes()}


def install(request: Install, work: Work) -> replies.Installed:
    if request.reset:
        work.gallery.reset_fitted(work.watch.pace)
        work.facts.note = "reset"
    else:
        classifier = None if request.classifier is None else Classifier.from_bytes(request.classifier)
        cascade = None if request.cascade is None else Cascade.from_bytes(request.cascade)
        if cascade is not None:
            require_fit(cascade, work.basis.model)
        work.gallery.install(classifier, cascade, work.watch.pace)
    work.commit(Change())
    return {"prints": work.gallery.snapshot.prints}
