"""From a request's prints to packed templates and columns. Nothing here needs a gallery."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgpack

from edged.api.errors import BadRequestError, EdgedError, PoorQualityError, TooLargeError
from edged.api.requests import MOST_ENROLLED, Extracted, Print
from edged.core import packing
from edged.core.cores import meanwhile
from edged.core.template import Template
from edged.engine.prints.captures import decoded, template_of
from edged.engine.stopwatch import Stopwatch
from edged.extraction.extractor import describe
from edged.extraction.model import Model
from edged.formats import Capture
from edged.formats.standards.impressions import UNKNOWN
from edged.formats.standards.positions import FINGERS
from edged.index.columns import Basis, Columns

_CHECKSUM_BYTES = 4


class Extraction(NamedTuple):
    """One finger of a request, extracted but not yet described."""

    template: Template
    capture: Capture
    source: int
    """Which of the request's prints it came from."""


@dataclass(frozen=True)
class Probe:
    """One impression of one finger, ready to search with or to store."""

    template: bytes
    columns: Columns
    stamp: str
    quality: int
    digest: str
    source: int
    """Which of the request's prints it came from."""
    extractor: str
    """The `Model.extractor` that found its minutiae, or "record" if a minutiae record gave them."""
    impression: int = UNKNOWN
    """The ISO impression type: 0 is a live plain scan."""

    @classmethod
    def of(cls, template: Template, finger: int, basis: Basis, watch: Stopwatch, storable: bool = True) -> "Probe":
        pattern = meanwhile(lambda: basis.pattern(template))
        with watch("describe"):
            description = describe(template, basis.model)
            packed = packing.pack(template, description)
        with watch("classify"):
            columns = basis.columns(template, description, finger, pattern(), filed=storable)
        extractor = "record" if template.field is None else basis.model.extractor
        return cls(packed, columns, basis.stamp, template.quality, "", 0, extractor)

    @property
    def finger(self) -> int:
        return int(self.columns.fingers[0])

    def under(self, basis: Basis, watch: Stopwatch) -> "Probe":
        """The same print, indexed again if another model, classifier or cascade prepared it."""
        if self.stamp == basis.stamp:
            return self
        again = Probe.of(packing.unpack(self.template), self.finger, basis, watch)
        return replace(self, template=again.template, columns=again.columns, stamp=again.stamp)


@contextmanager
def blaming(source: int) -> Iterator[None]:
    """Tells which print an error is about."""
    try:
        yield
    except EdgedError as error:
        error.details.setdefault("print", source)
        raise


def read_probes(
    prints: Sequence[Print],
    basis: Basis,
    watch: Stopwatch,
    most: int,
    skipped: list[str] | None = None,
    *,
    storable: bool = True,
    screen: Callable[[Iterator[Extraction]], Iterable[Extraction]] = iter,
) -> list[Probe]:
    """Every usable finger in the prints. A print with none refuses the request.

    Probes that need not be `storable` get no digest, and no words for the index. `screen` may alter, drop or refuse
    the fingers before they are described.
    """
    probes = []
    digests = [print_.digest if storable else "" for print_ in prints]
    for template, capture, source in screen(_extractions(prints, basis.model, watch, most, skipped)):
        with blaming(source):
            probe = Probe.of(template, capture.finger, basis, watch, storable)
        probes.append(replace(probe, digest=digests[source], source=source, impression=capture.impression))
    return probes


def _extractions(
    prints: Sequence[Print], model: Model, watch: Stopwatch, most: int, skipped: list[str] | None
) -> Iterator[Extraction]:
    skipped = [] if skipped is None else skipped
    count = 0
    for source, print_ in enumerate(prints):
        with blaming(source):
            captures = decoded(print_, watch, skipped)
            if count + len(captures) > most:
                raise TooLargeError(f"These files hold more than {most} prints.", reason="too_many_prints")
            usable = _usable(captures, model, watch, skipped)
        count += len(usable)
        yield from (Extraction(template, capture, source) for template, capture in usable)


def _usable(
    captures: list[Capture], model: Model, watch: Stopwatch, skipped: list[str]
) -> list[tuple[Template, Capture]]:
    """The captures that give a template. One smudged finger does not spoil a card: it is skipped by name."""
    templates = []
    refusals = []
    for capture in captures:
        try:
            templates.append((template_of(capture, model, watch), capture))
        except PoorQualityError as refusal:
            refusals.append(refusal)
            skipped.append(f"{FINGERS[capture.finger]}: {refusal.message}")
    if not templates:
        raise refusals[0]
    return templates


def prepare(print_: Print, skipped: list[str] | None = None) -> list[Extracted]:
    """The half of an enrolment that may run on any core or machine. The `store` operation is the other."""
    prepared = []
    for probe in read_probes([print_], Basis.default(), Stopwatch(), MOST_ENROLLED, skipped):
        stages = probe.columns.projections.shape[1]
        fields = (probe.template, probe.columns.to_bytes(), stages, probe.stamp, probe.quality)
        body = msgpack.packb((*fields, probe.extractor, probe.impression))
        prepared.append(Extracted(template=_sealed(body), finger=probe.finger, digest=probe.digest))
    return prepared


def prepared_probe(extracted: Extracted, source: int) -> Probe:
    body = extracted.template[_CHECKSUM_BYTES:]
    if not body or _sealed(body) != extracted.template:
        raise BadRequestError("The template is not one that edged prepared.", reason="invalid_field", print=source)
    packed, row, stages, stamp, quality, extractor, impression = msgpack.unpackb(body)
    columns = Columns.from_bytes(row, stages)
    columns.fingers[0] = extracted.finger
    return Probe(packed, columns, stamp, quality, extracted.digest, source, extractor, impression)


def _sealed(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES, "little") + body
