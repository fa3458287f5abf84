"""Builds files of every format from synthetic prints, field by field as the standards lay them out."""

import functools
import io
import struct

import numpy as np
from PIL import Image

from edged.core.template import Template
from edged.formats.record_writer import EDITIONS, write
from edged.synthetic import Finger


@functools.cache
def grey(finger=0):
    return Finger(finger).impression(0)


def saved(image, format, **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, format, **options)
    return file.getvalue()


def wsq(pixels):
    import wsq  # noqa: F401

    return saved(pixels, "WSQ")


def template(seed, count=30):
    dice = np.random.default_rng(seed)
    columns = (
        dice.integers(0, 400, count),
        dice.integers(0, 500, count),
        dice.uniform(0, 2 * np.pi, count),
        dice.integers(-1, 2, count),
        np.sort(dice.integers(1, 101, count))[::-1] / 100,
    )
    return Template(np.column_stack(columns).astype(np.float32), None, 70)


def iso_image_2011(views, units=1, resolution=500, certified=False):
    """`views` are (position, pixels, file or None)."""
    body = b""
    for position, pixels, file in views:
        data = file or pixels.tobytes()
        inside = bytes(14) + b"\x01" + bytes(5) + (b"\x02" + bytes(6) if certified else b"")
        inside += struct.pack(">BBB4HBBB", position, 0, units, 1, 1, resolution, resolution, 8, 6 if file else 0, 0)
        inside += struct.pack(">HHI", *pixels.shape[::-1], len(data)) + data
        body += struct.pack(">I", len(inside) + 4) + inside
    return b"FIR\x00020\x00" + struct.pack(">IHBB", 16 + len(body), len(views), certified, len(views)) + body


def iso_image_2005(views, resolution=500):
    body = b"".join(
        struct.pack(">I5BHHx", 14 + pixels.size, position, 1, 1, 50, 0, *pixels.shape[::-1]) + pixels.tobytes()
        for position, pixels in views
    )
    header = struct.pack(">2xIHHBB4HBB2x", 32 + len(body), 0, 31, len(views), 1, 1, 1, resolution, resolution, 8, 0)
    return b"FIR\x00010\x00" + header + body


def tagged(kind, fields):
    body = b"".join(b"\x1d%d.%03d:%s" % (kind, number, value) for number, value in fields.items()) + b"\x1c"
    start = b"%d.001:" % kind
    return start + b"%08d" % (len(start) + 8 + len(body)) + body


def type_4(position, pixels, file=None):
    data = file or pixels.tobytes()
    header = struct.pack(">IBBB5sBHHB", 18 + len(data), 1, 3, position, b"\xff" * 5, 0, *pixels.shape[::-1], bool(file))
    return 4, header + data


def type_14(position, pixels, file=None, dpi=500):
    height, width = pixels.shape
    numbers = {2: 1, 6: width, 7: height, 8: 1, 9: dpi, 10: dpi, 12: 8, 13: position}
    fields = {number: b"%d" % value for number, value in numbers.items()}
    return 14, tagged(14, fields | {11: b"PNG" if file else b"NONE", 999: file or pixels.tobytes()})


def transaction(*records, per_millimetre=b"19.69"):
    records = ((2, tagged(2, {2: b"0", 3: "Zoë".encode()})), *records)
    contents = b"1\x1f%d" % len(records) + b"".join(b"\x1e%d\x1f%d" % (kind, i) for i, (kind, _) in enumerate(records))
    return tagged(1, {2: b"0500", 3: contents, 12: per_millimetre}) + b"".join(record for _, record in records)


def small_records():
    """One valid file for each parser that is ours, small enough that most of its bytes are structure."""
    pixels = grey()[200:206, 160:168]
    png = saved(pixels, "PNG")
    return [
        *(write([(2, template(0, 3)), (7, template(1, 2))], edition) for edition in EDITIONS),
        iso_image_2005([(1, pixels), (13, pixels)]),
        iso_image_2011([(1, pixels, None), (2, pixels, png)], certified=True),
        transaction(type_4(1, pixels), type_4(11, pixels, png), type_14(2, pixels), type_14(3, pixels, png)),
        b"10 20 300 50\n30 40 100 9\r\n\n5 6 7\n",
        png,
    ]
