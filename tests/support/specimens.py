"""Builds files of every format from synthetic prints, field by field as the standards lay them out."""

import functools
import io
import struct

import numpy as np
from PIL import Image

from edged.core.template import Template
from edged.formats.export.minutiae_records import EDITIONS, write
from edged.synthetic import Finger


@functools.cache
def grey(finger=0):
    return Finger(finger).impression(0)


def saved(image, format, **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, format, **options)
    return file.getvalue()


def wsq(pixels):
    """By the plug-in's own codec, since Pillow 13.1 cannot save through it."""
    import _wsq

    return _wsq.compress(pixels.tobytes(), *pixels.shape, 12)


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


def ansi_381(views):
    iso = iso_image_2005(views)
    return iso[:10] + struct.pack(">IHH", len(iso) + 4, 0x1B, 0x401) + iso[14:]


def element(tag, contents):
    return (
        bytes.fromhex(tag)
        + (bytes([len(contents)]) if len(contents) < 128 else b"\x82" + len(contents).to_bytes(2))
        + contents
    )


def piv(record, security=0x0D):
    """As SP 800-76 has it, with a made-up signature."""
    header = struct.pack(">BBIHHH76x", 3, security, len(record), 5, 0x1B, 0x201)
    return element("bc", header + record + b"sign.") + element("fe", b"")


def data_group(*blocks, group="63", block="5f2e"):
    """`blocks` are (subtype, record), as in ICAO 9303 part 10."""
    templates = b"".join(
        element("7f60", element("a1", element("82", bytes([subtype]))) + element(block, record))
        for subtype, record in blocks
    )
    return element(group, element("7f61", element("02", bytes([len(blocks)])) + templates))


TYPE_9_BLOCKS = {
    "INCITS 378": {
        130: b"1",
        131: b"1000",
        132: b"1000",
        134: b"07",
        137: b"1\x1f200\x1f0\x1f45\x1f1\x1f90\x1e2\x1f600\x1f400\x1f90\x1f2\x1f0",
    },
    "extended": {302: b"7\x1f\x1f", 331: b"508\x1f0\x1f90\x1fE\x1e1524\x1f1016\x1f180\x1fB\x1f5\x1f10"},
    "legacy": {6: b"07", 12: b"001\x1f05081016270\x1f0\x1fA\x1f2,1\x1e002\x1f15240000000\x1f0\x1fB"},
}
"""Each has an ending at (100, 0) that points up the screen, and a bifurcation at (300, 200) that points left."""


def type_9(fields):
    return 9, tagged(9, {2: b"1", 3: b"3"} | fields)


def small_records():
    """One valid file for each parser that is ours, small enough that most of its bytes are structure."""
    pixels = grey()[200:206, 160:168]
    png = saved(pixels, "PNG")
    return [
        *(write([(2, template(0, 3), 0), (7, template(1, 2), 3)], edition) for edition in EDITIONS),
        iso_image_2005([(1, pixels), (13, pixels)]),
        iso_image_2011([(1, pixels, None), (2, pixels, png)], certified=True),
        transaction(type_4(1, pixels), type_4(11, pixels, png), type_14(2, pixels), type_14(3, pixels, png)),
        b"10 20 300 50\n30 40 100 9\r\n\n5 6 7\n",
        png,
        ansi_381([(1, pixels), (2, pixels)]),
        piv(write([(2, template(0, 3), 0)], "ansi2004")),
        data_group((9, iso_image_2005([(0, pixels)])), (10, iso_image_2005([(7, pixels)]))),
        transaction(*map(type_9, TYPE_9_BLOCKS.values())),
    ]
