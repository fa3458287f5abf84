"""Answers each request of the protocol from a gallery that this process owns."""

import os
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from edged import __version__
from edged.api import requests as protocol
from edged.api.errors import NotFoundError
from edged.api.operations import Operations
from edged.api.wire import Reply
from edged.engine import single
from edged.engine.comparison import Candidate, Comparison
from edged.engine.enrolment import Enroller, nobody
from edged.engine.probes import Probe, blaming, only_capture, prepared_probe, read_probes, template_of
from edged.engine.searching import kept_counts, ranked, search, search_everything
from edged.engine.stopwatch import Stopwatch
from edged.engine.warming import require_fit, warm_up
from edged.extraction.model import Model
from edged.formats.positions import FINGERS
from edged.gallery.gallery import Gallery
from edged.gallery.segment import Stored
from edged.gallery.snapshot import owner_of
from edged.index.cascade import Cascade
from edged.index.columns import Columns
from edged.index.narrowing import narrow
from edged.matching.decision import threshold
from edged.pattern import CLASSES, Classifier

MOST_PROBE_FINGERS = 2 * protocol.MOST_PROBES
"""After files of several fingers are unpacked: a card holds its ten fingers both rolled and plain."""


class Engine(Operations):
    """Opens the gallery in the folder `data`, and holds it until closed. Any number of threads may share it."""

    def __init__(self, data: str | os.PathLike[str], *, create: bool = True, model: Model | None = None) -> None:
        self._gallery = Gallery(Path(data), model or Model.default(), create=create)
        self._enroller = Enroller(self._gallery)

    @property
    def unerased(self) -> int:
        """How many removed prints are still on disk."""
        return self._gallery.unerased

    def exchange(self, message: dict[str, Any]) -> Reply:
        return self.handle(protocol.parse(message), {})

    def handle(self, request: protocol.Request, timings: dict[str, float]) -> Reply:
        """Adds the seconds that each stage took to `timings`."""
        self._gallery.require_open()
        operation: Callable[[protocol.Request, Stopwatch], Reply] = getattr(self, f"_{request.op}")
        return operation(request, Stopwatch(timings))

    def warm_up(self) -> None:
        """Loads every kernel, so that the first request is as fast as any."""
        warm_up(self._gallery.snapshot.basis)

    def close(self) -> None:
        self._gallery.close()

    def _ping(self, request: protocol.Ping, watch: Stopwatch) -> Reply:
        return {}

    def _info(self, request: protocol.Info, watch: Stopwatch) -> Reply:
        snapshot = self._gallery.snapshot
        counts = {"subjects": snapshot.subjects, "prints": snapshot.prints}
        return {"version": __version__, **counts, "model": snapshot.basis.model.name}

    def _enroll(self, request: protocol.Enroll, watch: Stopwatch) -> Reply:
        skipped: list[str] = []
        probes = read_probes(request.prints, self._gallery.snapshot.basis, watch, protocol.MOST_ENROLLED, skipped)
        reply = _subject_reply(*self._enroller.enroll(request, probes, watch))
        return reply | {"skipped": skipped} if skipped else reply

    def _store(self, request: protocol.Store, watch: Stopwatch) -> Reply:
        probes = [prepared_probe(extracted, source) for source, extracted in enumerate(request.prints)]
        return _subject_reply(*self._enroller.enroll(request, probes, watch))

    def _identify(self, request: protocol.Identify, watch: Stopwatch) -> Reply:
        probes = read_probes(request.prints, self._gallery.snapshot.basis, watch, MOST_PROBE_FINGERS)
        while True:
            comparison = Comparison(self._gallery, self._gallery.snapshot, probes, watch)
            least = threshold(request.fpir, comparison.snapshot.subjects)
            if request.search == "exhaustive":
                found = search_everything(comparison, request.limit)
            else:
                found = search(comparison, least, request.limit)
            match = next((best for best in found.candidates[:1] if best.score >= least), None)
            if match is None or self._still_enrolled(match, comparison):
                break
        return {
            "match": match and _candidate_fields(match),
            "candidates": [_candidate_fields(candidate) for candidate in found.candidates],
            "threshold": least,
            "kept": found.kept,
            "quality": [probe.quality for probe in probes],
        }

    def _verify(self, request: protocol.Verify, watch: Stopwatch) -> Reply:
        # Extraction comes first, so that the refusal of a poor print does not tell who is enrolled.
        probes = read_probes(request.prints, self._gallery.snapshot.basis, watch, MOST_PROBE_FINGERS)
        comparison = Comparison(self._gallery, self._gallery.snapshot, probes, watch)
        candidates = comparison.candidates(np.array([owner_of(request.subject)], np.uint64))
        score = next((candidate.score for candidate in candidates if candidate.subject == request.subject), None)
        if score is None:
            self._prints_of(request.subject)
            score = 0.0  # enrolled, but with no finger that the probes can be
        least = threshold(request.fmr)
        quality = [probe.quality for probe in probes]
        return {"verified": score >= least, "score": score, "threshold": least, "quality": quality}

    def _candidates(self, request: protocol.Candidates, watch: Stopwatch) -> Reply:
        snapshot = self._gallery.snapshot
        with blaming(0):
            capture = only_capture(request.print, watch)
            probe = Probe.of(template_of(capture, snapshot.basis.model, watch), capture.finger, snapshot.basis, watch)
        with watch("narrow"):
            narrowed = narrow(snapshot.parts, probe.columns, snapshot.basis, request.hit_rate)
        ranking = ranked(snapshot, probe, narrowed.survivors, request.limit, watch).best(request.limit)
        with watch("fetch"):
            prints = self._gallery.fetch(ranking.ids.tolist())
        candidates = [
            _candidate_fields(Candidate(prints[print_id].subject, prints[print_id].finger, score, print_id))
            for print_id, score in zip(ranking.ids.tolist(), ranking.scores.tolist(), strict=True)
            if print_id in prints
        ]
        return {"candidates": candidates, "kept": kept_counts(snapshot, [narrowed])}

    def _classify(self, request: protocol.Classify, watch: Stopwatch) -> Reply:
        return single.classify(request, self._gallery.snapshot.basis, watch)

    def _enhance(self, request: protocol.Enhance, watch: Stopwatch) -> Reply:
        return single.enhance(request, self._gallery.snapshot.basis, watch)

    def _get(self, request: protocol.Get, watch: Stopwatch) -> Reply:
        return _subject_reply(*self._prints_of(request.subject))

    def _templates(self, request: protocol.Templates, watch: Stopwatch) -> Reply:
        prints, _ = self._prints_of(request.subject)
        return {"prints": [{"finger": stored.finger, "template": stored.record} for stored in prints]}

    def _list(self, request: protocol.List, watch: Stopwatch) -> Reply:
        subjects = list(islice(self._gallery.subjects(request.after or ""), request.limit + 1))
        return {"subjects": subjects[: request.limit], "next": subjects[-2] if len(subjects) > request.limit else None}

    def _remove(self, request: protocol.Remove, watch: Stopwatch) -> Reply:
        with self._gallery.changing, watch("store"):
            _, columns = self._prints_of(request.subject)
            if request.finger is not None:
                columns = columns[columns.fingers == request.finger]
                if not len(columns):
                    message = f"{request.subject!r} has no print of the {FINGERS[request.finger]}."
                    raise NotFoundError(message, reason="no_finger")
            self._gallery.commit(removed=columns)
        return {"removed": len(columns)}

    def _fitted(self, request: protocol.Fitted, watch: Stopwatch) -> Reply:
        basis = self._gallery.snapshot.basis
        return {"classifier": basis.classifier.to_bytes(), "cascade": basis.cascade.to_bytes()}

    def _install(self, request: protocol.Install, watch: Stopwatch) -> Reply:
        classifier = None if request.classifier is None else Classifier.from_bytes(request.classifier)
        cascade = None if request.cascade is None else Cascade.from_bytes(request.cascade)
        if cascade is not None:
            require_fit(cascade, self._gallery.snapshot.basis.model)
        self._gallery.install(classifier, cascade)
        return {"prints": self._gallery.snapshot.prints}

    def _prints_of(self, subject: str) -> tuple[list[Stored], Columns]:
        prints, columns = self._gallery.prints_of(subject)
        if not prints:
            raise nobody(subject)
        return prints, columns

    def _still_enrolled(self, match: Candidate, comparison: Comparison) -> bool:
        """A long search must not let in somebody who was removed while it ran."""
        if comparison.snapshot is self._gallery.snapshot:
            return True
        return match.print_id in self._gallery.prints_of(match.subject)[1].ids


def _candidate_fields(candidate: Candidate) -> dict[str, Any]:
    return {"subject": candidate.subject, "finger": candidate.finger, "score": candidate.score}


def _subject_reply(prints: list[Stored], columns: Columns) -> Reply:
    patterns = [CLASSES[likeliest] for likeliest in columns.posteriors.argmax(axis=1)]
    fields = [
        {"finger": stored.finger, "quality": stored.quality, "pattern": pattern, "digest": stored.digest}
        for stored, pattern in zip(prints, patterns, strict=True)
    ]
    return {"subject": prints[0].subject, "prints": fields}
