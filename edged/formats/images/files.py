"""Image files to grey pixels, mostly through Pillow. `decoders` chooses the process that this runs in."""

import importlib
import io
import re
from dataclasses import dataclass

import kornia_rs
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ExifTags import Base
from PIL.ImageFile import ImageFile, _Tile

from edged.api.errors import EdgedError, TooLargeError, UnreadableError
from edged.core.template import Grey
from edged.formats.images.tones import to_grey
from edged.formats.limits import MOST_PIXELS, check_pixels
from edged.formats.parts import Resolution
from edged.formats.resolution import Scale, Stated, scaled_size

_SIGNATURES = {
    "PNG": rb"\x89PNG",
    "WSQ": rb"\xff\xa0\xff",
    "JPEG": rb"\xff\xd8\xff",
    "JPEG2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "PPM": rb"P[1-6]\s",
}
_WSQ_RESOLUTION = re.compile(rb"NIST_COM[^\xff]{0,999}?\nPPI (\d{1,5})\b")
_WSQ_UNKNOWN_RESOLUTION = b"255"
"""The resolution in the comment of NIST's own 500 dpi samples, as if -1 had passed through a byte."""
_WSQ_HEADER_BYTES = 4096
_SIDEWAYS = (5, 6, 7, 8)
"""The EXIF orientations that swap the axes. Resolutions are those of the pixels as stored."""
_PLAIN_INFO = {"dpi", "aspect", "gamma"}
_MOST_PLAIN_PIXELS = 1200**2
"""Most pixels that kornia-rs decodes. It holds the GIL, which for a larger image would hold up other requests."""


@dataclass(frozen=True)
class Picture:
    pixels: Grey
    scale: Scale
    pages: int = 1


def image_format(data: bytes) -> str | None:
    """Pillow's name for the format that `data` starts like."""
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, data, re.DOTALL)), None)


def decode(data: bytes, name: str, stated: Stated) -> Picture:
    """The first page of a file in the format `name`. One that is too large is refused from its header."""
    if name == "WSQ":
        _load_wsq()
    try:
        with Image.open(io.BytesIO(data), formats=[name]) as image:
            pages = getattr(image, "n_frames", 1) if name == "TIFF" else 1
            scale = stated.scale(_wsq_resolution(data) if name == "WSQ" else _header_resolution(image))
            _check_size(image, scale)
            if _is_plain_png(image, data):
                return Picture(kornia_rs.io.decode_image_png_u8(data, image.size[::-1], "mono")[..., 0], scale)
            if name == "WSQ":  # its plug-in lists plain tuples, which Pillow 13.1 cannot load
                image.tile = [_Tile(*tile) for tile in image.tile]
            if image.getexif().get(Base.Orientation) in _SIDEWAYS:
                scale = scale[::-1]
            ImageOps.exif_transpose(image, in_place=True)
            return Picture(to_grey(image), scale, pages)
    except EdgedError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise TooLargeError(f"The image has over {MOST_PIXELS:,} pixels.", reason="pixels") from error
    except Exception as error:  # Pillow's plug-ins raise errors of every kind on damaged files.
        fault = "its header is not valid" if isinstance(error, UnidentifiedImageError) else error
        raise UnreadableError(f"The {name} image is damaged or cut off: {fault}.", reason="damaged") from error


def _is_plain_png(image: ImageFile, data: bytes) -> bool:
    """What scanners send: 8-bit grey, with no metadata but its resolution. kornia-rs decodes it in half the time."""
    if image.format != "PNG" or image.info.keys() - _PLAIN_INFO or image.width * image.height > _MOST_PLAIN_PIXELS:
        return False
    last = data.rfind(b"IDAT")
    ends_there = data[last + 12 + int.from_bytes(data[last - 4 : last]) :].startswith(b"IEND")
    return image.tile[0][3] == "L" and ends_there


def _check_size(image: Image.Image, scale: Scale) -> None:
    """A camera's picture states no true resolution, so this is where most photographs end."""
    try:
        check_pixels(*image.size)
        scaled_size(*image.size, scale)
    except TooLargeError as error:
        if image.format == "JPEG" and Base.Make in image.getexif():
            error.message += (
                " If this is a photograph, crop it to the fingertip and give its `dpi`. "
                "A photograph of the finger itself is a mirror image of its print: declare `mirrored`."
            )
        raise


def _load_wsq() -> None:
    try:
        importlib.import_module("wsq")
    except ImportError as error:
        raise UnreadableError(
            "WSQ needs the wsq package, which is built from source on this kind of machine: "
            "install a C compiler, then edged with its wsq extra.",
            reason="unsupported",
        ) from error


def _header_resolution(image: Image.Image) -> Resolution | None:
    across, down = image.info.get("dpi", (0, 0))
    return (float(across), float(down)) if across and down else None


def _wsq_resolution(data: bytes) -> Resolution | None:
    """WSQ has no field for it, so NIST's encoder writes it in a comment, which the plug-in drops."""
    found = _WSQ_RESOLUTION.search(data, 0, _WSQ_HEADER_BYTES)
    return (float(found[1]), float(found[1])) if found and found[1] != _WSQ_UNKNOWN_RESOLUTION else None
