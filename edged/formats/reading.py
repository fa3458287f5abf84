"""The one way in: whatever a scanner or a file holds, to upright prints at 500 dpi."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from edged.api.errors import BadRequestError, UnreadableError
from edged.api.files import MOST_BYTES, at_most
from edged.core.template import ANGLE, DPI, LEAST_MINUTIAE, QUALITY, Grey, Minutiae
from edged.formats import ansi_nist, decoders, iso_images, limits, minutiae_records, raw, xyt
from edged.formats.geometry import mirror_minutiae, rescale_image, rescale_minutiae
from edged.formats.images import Picture, image_format
from edged.formats.mistakes import diagnose
from edged.formats.parts import ImagePart, MinutiaePart, OtherPart, Part
from edged.formats.positions import FINGERS, PLAIN_THUMBS, position_name
from edged.formats.resolution import Stated


@dataclass(frozen=True)
class Capture:
    """One impression of one finger: an image, or else a record's minutiae, best first."""

    image: Grey | None
    minutiae: Minutiae | None
    finger: int
    """The ISO position, or 0 if unknown."""
    impression: int = 0
    """The ISO impression type: 0 is a live plain scan."""


def read(
    data: bytes,
    *,
    dpi: float | None = None,
    width: int | None = None,
    height: int | None = None,
    finger: int = 0,
    mirrored: bool = False,
    default_dpi: float = DPI,
    skipped: list[str] | None = None,
) -> list[Capture]:
    """The prints in `data`, at least one.

    `finger` picks from a file of several fingers, and otherwise names the one. `skipped` collects the names of slaps,
    palms and whatever else was passed over.
    """
    at_most(MOST_BYTES, len(data), "bytes", "bytes")
    skipped = [] if skipped is None else skipped
    captures = []
    pixels = 0
    for part in _chosen(_single_fingers(_parts(data, width, height), skipped), finger):
        stated = Stated(dpi, part.resolution, default_dpi)
        if isinstance(part, MinutiaePart):
            minutiae = _minutiae(part, stated)
            captures.append(Capture(None, mirror_minutiae(minutiae) if mirrored else minutiae, part.position))
            continue
        picture = _picture(part, stated)
        pixels += picture.pixels.size
        at_most(limits.MOST_PIXELS_A_FILE, pixels, "pixels in one file", "pixels")
        if picture.pages > 1:
            skipped.append(f"all but the first of {picture.pages} pages")
        image = rescale_image(picture.pixels, picture.scale)
        # One kind of array, writable and in C order, spares numba a compilation for each other kind.
        image = np.require(image[:, ::-1] if mirrored else image, requirements=("C", "W"))
        captures.append(Capture(image, None, part.position))
    return captures


def _parts(data: bytes, width: int | None, height: int | None) -> Iterable[Part]:
    if (width is None) != (height is None):
        raise BadRequestError("Raw pixels need both a width and a height.")
    if width and height and (layout := raw.sensor_layout(len(data), width, height)):
        return [ImagePart(data, layout=layout)]
    if image_format(data):
        return [ImagePart(data)]
    if data.startswith(minutiae_records.SIGNATURE):
        return minutiae_records.parse(data)
    if data.startswith(iso_images.SIGNATURE):
        return iso_images.parse(data)
    if ansi_nist.is_transaction(data):
        return ansi_nist.parse(data)
    if xyt.is_xyt(data):
        return [xyt.parse(data)]
    raise diagnose(data, width, height)


def _single_fingers(parts: Iterable[Part], skipped: list[str]) -> list[ImagePart | MinutiaePart]:
    found = list(islice(parts, limits.MOST_PARTS_A_FILE + 1))
    at_most(limits.MOST_PARTS_A_FILE, len(found), "or more records", "prints")
    positions = {part.position for part in found if not isinstance(part, OtherPart)}
    fingers: list[ImagePart | MinutiaePart] = []
    passed_over = []
    for part in found:
        if isinstance(part, OtherPart):
            passed_over.append(part.name)
        elif part.position < len(FINGERS):
            fingers.append(part)
        elif part.position in PLAIN_THUMBS and PLAIN_THUMBS[part.position] not in positions:
            fingers.append(replace(part, position=PLAIN_THUMBS[part.position]))
        else:
            passed_over.append(position_name(part.position))
    if not fingers:
        only = f", only: {', '.join(dict.fromkeys(passed_over))}" if passed_over else ""
        raise UnreadableError(f"The file holds no print of a single finger{only}.", reason="no_fingers")
    skipped += passed_over
    return fingers


def _chosen(parts: list[ImagePart | MinutiaePart], finger: int) -> list[ImagePart | MinutiaePart]:
    if finger and len({part.position for part in parts}) == 1:
        parts = [replace(part, position=finger) for part in parts]
    elif finger:
        parts = [part for part in parts if part.position == finger]
    if not parts:
        raise UnreadableError(f"The file holds several fingers, but no {position_name(finger)}.", reason="no_fingers")
    at_most(limits.MOST_PRINTS_A_FILE, len(parts), "prints in one file", "prints")
    return parts


def _minutiae(part: MinutiaePart, stated: Stated) -> Minutiae:
    """Two records that lack their angles would agree in every one, and score far higher than strangers should."""
    if len(part.minutiae) >= LEAST_MINUTIAE and np.ptp(part.minutiae[:, ANGLE]) == 0:
        raise UnreadableError(
            "Every minutia of the record has the same angle: export it with angles.", reason="damaged"
        )
    minutiae = rescale_minutiae(part.minutiae, stated.scale())
    return minutiae[np.argsort(-minutiae[:, QUALITY], kind="stable")]


def _picture(part: ImagePart, stated: Stated) -> Picture:
    if part.layout:
        return Picture(raw.unpack(part.data, part.layout), stated.scale())
    if name := image_format(part.data):
        return decoders.decode(part.data, name, stated)
    raise UnreadableError(f"The image of the {position_name(part.position)} is in no known format.", reason="damaged")
