"""The one way in: whatever a scanner or a file holds, to upright prints at 500 dpi."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from edged.api.errors import BadRequestError, UnreadableError
from edged.api.files import MOST_BYTES, at_most
from edged.core.template import ANGLE, DPI, LEAST_MINUTIAE, QUALITY, Grey, Minutiae
from edged.formats import limits
from edged.formats.choosing import chosen
from edged.formats.geometry import mirror_minutiae, rescale_image, rescale_minutiae
from edged.formats.images import decoders, raw
from edged.formats.images.files import Picture, image_format
from edged.formats.mistakes import diagnose
from edged.formats.parts import FilePart, ImagePart, MinutiaePart, OtherPart
from edged.formats.resolution import Stated
from edged.formats.standards import ansi_nist, cards, iso_images, minutiae_records, xyt
from edged.formats.standards.impressions import UNKNOWN
from edged.formats.standards.positions import position_name


@dataclass(frozen=True)
class Capture:
    """One impression of one finger, or an unsplit slap: an image, or else a record's minutiae, best first."""

    image: Grey | None
    minutiae: Minutiae | None
    finger: int
    """The ISO position, or 0 if unknown."""
    impression: int = UNKNOWN
    """The ISO impression type, if the file gives one."""
    dpi: float = DPI
    """What the file's resolution was taken to be."""
    sensor: ImagePart | None = field(default=None, repr=False)
    """The bytes and their declared layout, if they came as a sensor's raw pixels."""
    corner: tuple[int, int] | None = None
    """Where the finger lay in the slap that it was cut from."""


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

    `finger` picks from a file of several fingers, and otherwise names the one. `skipped` collects the names of palms
    and whatever else was passed over.
    """
    at_most(MOST_BYTES, len(data), "bytes", "bytes")
    skipped = [] if skipped is None else skipped
    captures = []
    pixels = 0
    sensor = _sensor(data, width, height)
    for part in chosen([sensor] if sensor else _parts(data, width, height), finger, skipped):
        stated = Stated(dpi, part.resolution, default_dpi)
        if isinstance(part, MinutiaePart):
            minutiae = _minutiae(part, stated)
            minutiae = mirror_minutiae(minutiae) if mirrored else minutiae
            captures.append(Capture(None, minutiae, part.position, part.impression))
            continue
        picture = _picture(part, stated)
        pixels += picture.pixels.size
        at_most(limits.MOST_PIXELS_A_FILE, pixels, "pixels in one file", "pixels")
        if picture.pages > 1:
            skipped.append(f"all but the first of {picture.pages} pages")
        image = rescale_image(picture.pixels, picture.scale)
        # One kind of array, writable and in C order, spares numba a compilation for each other kind.
        image = np.require(image[:, ::-1] if mirrored else image, requirements=("C", "W"))
        taken = DPI / math.sqrt(math.prod(picture.scale))
        captures.append(Capture(image, None, part.position, part.impression, taken, sensor))
    return captures


def _sensor(data: bytes, width: int | None, height: int | None) -> ImagePart | None:
    if (width is None) != (height is None):
        raise BadRequestError("Raw pixels need both a width and a height.")
    layout = raw.sensor_layout(len(data), width, height) if width and height else None
    return ImagePart(data, layout=layout) if layout else None


def _parts(data: bytes, width: int | None, height: int | None) -> Iterable[FilePart]:
    if image_format(data):
        return [ImagePart(data)]
    if (views := _views(data)) is not None:
        return views
    if ansi_nist.is_transaction(data):
        return ansi_nist.parse(data)
    if cards.is_card(data):
        return _card_parts(data)
    if xyt.is_xyt(data):
        return [xyt.parse(data)]
    raise diagnose(data, width, height)


def _views(data: bytes) -> Iterable[ImagePart | MinutiaePart] | None:
    """The views of an ISO or ANSI record, if the data is one."""
    if data.startswith(minutiae_records.SIGNATURE):
        return minutiae_records.parse(data)
    return iso_images.parse(data) if data.startswith(iso_images.SIGNATURE) else None


def _card_parts(data: bytes) -> Iterator[FilePart]:
    for record, position in cards.records(data):
        if (views := _views(record)) is None:
            yield OtherPart("a face, an iris or a vendor's own record")
        else:
            yield from (replace(view, position=view.position or position) for view in views)


def _minutiae(part: MinutiaePart, stated: Stated) -> Minutiae:
    """Two records that lack their angles would agree in every one, and score far higher than strangers should."""
    if len(part.minutiae) >= LEAST_MINUTIAE and np.ptp(part.minutiae[:, ANGLE]) == 0:
        raise UnreadableError(
            "Every minutia of the record has the same angle: export it with angles.", reason="damaged"
        )
    scale = (DPI / part.units[0], DPI / part.units[1]) if part.units else stated.scale()
    minutiae = rescale_minutiae(part.minutiae, scale)
    return minutiae[np.argsort(-minutiae[:, QUALITY], kind="stable")]


def _picture(part: ImagePart, stated: Stated) -> Picture:
    if part.layout:
        return Picture(raw.unpack(part.data, part.layout), stated.scale())
    if name := image_format(part.data):
        return decoders.decode(part.data, name, stated)
    raise UnreadableError(f"The image of the {position_name(part.position)} is in no known format.", reason="damaged")
