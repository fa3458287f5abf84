"""What a request says of a subject at its source, and who that is here."""

from dataclasses import replace
from typing import Any

from edged.api.errors import BadRequestError
from edged.api.requests import Adopt, AdoptedPrint
from edged.core import packing
from edged.engine.context import RequestContext
from edged.engine.prints.probes import Probe
from edged.engine.subjects.reconciling import reading_of
from edged.engine.subjects.records import blank_fields, stated
from edged.gallery.history import hashed
from edged.gallery.stored_print import StoredPrint


def cells_of(request: Adopt) -> dict[str, Any]:
    """All the settable fields as the source has them. A field that it does not set is cleared there."""
    return blank_fields() | stated(request) | {"pin_hash": request.pin_hash}


def reading_from(request: Adopt, context: RequestContext) -> dict[str, Any]:
    """The source's reading. Its time is cut to now, or a clock that was ahead would make later files seem older."""
    reading = reading_of(cells_of(request)) | {"name": hashed(request.subject)}
    reading["changed_at"] = min(request.changed_at.timestamp(), context.clock.now())
    return reading | ({"prints": sorted(map(print_key, request.prints))} if request.prints is not None else {})


def source_name(subject: int) -> str:
    return f"import {subject:x}"


def print_key(print_: StoredPrint | AdoptedPrint) -> bytes:
    return hashed(print_.digest, print_.finger)


def parsed_id(shown: str) -> int:
    if not (subject := int(shown, 16)):
        raise BadRequestError("subject_id cannot be zero.", reason="invalid_field")
    return subject


def probe_of(kept: AdoptedPrint, source: int, context: RequestContext) -> Probe:
    try:
        template = packing.unpack(kept.template)
    except ValueError:
        raise BadRequestError("The record is not one of edged's.", reason="invalid_field", print=source) from None
    probe = Probe.of(template, kept.finger, context.basis, context.watch)
    return replace(probe, digest=kept.digest, source=source, extractor=kept.extractor, impression=kept.impression)
