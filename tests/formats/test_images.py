import base64
import contextlib
import struct
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from edged.api.errors import BadRequestError, TooLargeError, UnreadableError
from edged.api.files import MOST_BYTES
from edged.formats import read
from edged.formats.images import files
from edged.formats.resolution import Stated
from tests.support.specimens import grey, saved, wsq


def pixels_of(data, **options):
    (capture,) = read(data, **options)
    assert capture.minutiae is None
    assert capture.image.dtype == np.uint8 and capture.image.flags.c_contiguous and capture.image.flags.writeable
    return capture.image


def likeness(one, other):
    assert one.shape == other.shape
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


def refusal(data, kind=UnreadableError, **options):
    with pytest.raises(kind) as raised:
        read(data, **options)
    return raised.value


@pytest.mark.parametrize(
    ("format", "mode", "options"),
    [
        ("PNG", "L", {}),
        ("PNG", "P", {}),
        ("PNG", "RGBA", {}),
        ("BMP", "L", {}),
        ("BMP", "RGB", {}),
        ("TIFF", "P", {"compression": "tiff_lzw"}),
        ("TIFF", "L", {"big_tiff": True}),
        ("PPM", "L", {}),
        ("JPEG2000", "L", {}),
        ("JPEG2000", "L", {"no_jp2": True}),
    ],
)
def test_lossless_files_keep_every_pixel(format, mode, options):
    assert np.array_equal(pixels_of(saved(Image.fromarray(grey()).convert(mode), format, **options)), grey())


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_jpeg(mode):
    assert likeness(pixels_of(saved(Image.fromarray(grey()).convert(mode), "JPEG")), grey()) > 0.99


def test_wsq_takes_its_resolution_from_the_comment():
    pytest.importorskip("wsq")

    def stating(ppi):
        comment = b"NIST_COM 2\nPPI %d" % ppi
        return b"\xff\xa0\xff\xa8" + struct.pack(">H", len(comment) + 2) + comment + wsq(grey())[2:]

    assert likeness(pixels_of(stating(500)), grey()) > 0.97
    assert pixels_of(stating(1000)).shape == (200, 168)
    assert pixels_of(stating(255)).shape == grey().shape


def test_wsq_without_its_package_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "wsq", None)
    with pytest.raises(UnreadableError, match="wsq extra"):
        files.decode(b"\xff\xa0\xff\xa8", "WSQ", Stated())


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
@pytest.mark.parametrize("gain", [4, 16, 257])
def test_deep_images_use_the_whole_range_despite_a_hot_pixel(format, gain):
    deep = grey().astype(np.uint16) * gain
    deep[0, 0] = 65535
    image = pixels_of(saved(deep, format))
    assert likeness(image, grey()) > 0.999
    assert image.std() >= grey().std()


@pytest.mark.parametrize("ink", [0, 255])
def test_a_print_in_the_alpha_channel(ink):
    image = Image.merge("LA", (Image.new("L", grey().shape[::-1], ink), Image.fromarray(255 - grey())))
    assert np.array_equal(pixels_of(saved(image.convert("RGBA"), "PNG")), grey())


def test_a_transparent_surround_is_paper():
    inside = np.zeros(grey().shape, np.uint8)
    inside[50:-50, 50:-50] = 255
    image = pixels_of(saved(np.dstack((grey() & inside, inside)), "PNG"))
    assert np.array_equal(image, grey() | ~inside)


def test_mirroring_declared_in_the_request_or_in_exif_is_undone():
    mirror = ImageOps.mirror(Image.fromarray(grey()))
    exif = Image.Exif()
    exif[0x0112] = 2
    assert np.array_equal(pixels_of(saved(mirror, "PNG"), mirrored=True), grey())
    assert np.array_equal(pixels_of(saved(mirror, "PNG", exif=exif)), grey())
    assert np.array_equal(pixels_of(saved(mirror, "TIFF", exif=exif)), grey())


def test_further_pages_are_named():
    skipped = []
    data = saved(grey(), "TIFF", save_all=True, append_images=[Image.fromarray(grey(1))])
    assert np.array_equal(pixels_of(data, skipped=skipped), grey())
    assert skipped == ["all but the first of 2 pages"]


@pytest.mark.parametrize(
    ("header", "options", "shape"),
    [
        (None, {}, (400, 336)),
        (500, {"default_dpi": 1000}, (400, 336)),
        (1000, {}, (200, 168)),
        (1000, {"dpi": 250}, (800, 672)),
        (1, {"default_dpi": 1000}, (200, 168)),
        (72, {}, (400, 336)),
        (96, {"default_dpi": 1000}, (200, 168)),
        ((1000, 500), {}, (400, 168)),
    ],
)
def test_the_request_then_a_credible_header_then_the_default_gives_the_resolution(header, options, shape):
    stated = {"dpi": header if isinstance(header, tuple) else (header, header)} if header else {}
    assert pixels_of(saved(grey(), "PNG", **stated), **options).shape == shape


@pytest.mark.parametrize("dpi", [375, 625, 1000])
def test_rescaling_restores_the_print(dpi):
    scan = Image.fromarray(grey()).resize((336 * dpi // 500, 400 * dpi // 500), Image.BICUBIC)
    assert likeness(pixels_of(saved(scan, "PNG"), dpi=dpi), grey()) > 0.99


def test_raw_pixels_are_not_mistaken_for_a_file():
    buffer = b"\x89PNG" + grey().tobytes()[4:]
    assert pixels_of(buffer, width=336, height=400).tobytes() == buffer


@pytest.mark.parametrize(
    ("data", "width", "levels"),
    [
        (b"\x1f\x20", 2, [[1, 15], [2, 0]]),
        (b"\x12\x34\x56", 3, [[1, 2, 3], [4, 5, 6]]),
        (b"\x12\x30\x45\x60", 3, [[1, 2, 3], [4, 5, 6]]),
    ],
)
def test_four_bit_pixels_have_the_left_one_in_the_high_half(data, width, levels):
    assert np.array_equal(pixels_of(data, width=width, height=2), 17 * np.array(levels))


def test_a_size_beside_an_image_file_is_harmless_but_half_a_size_is_refused():
    assert np.array_equal(pixels_of(saved(grey(), "PNG"), width=336, height=400), grey())
    refusal(grey().tobytes(), BadRequestError, width=336)


def test_mistakes_are_named():
    png = saved(grey(), "PNG")
    buffer = grey()[:192, :192].tobytes()
    dump = b"".join(
        b"\xef\x01\xff\xff\xff\xff\x02\x00\x82" + buffer[at : at + 128] + b"ck" for at in range(0, 36864, 128)
    )
    size = {"width": 256, "height": 288}
    for data, options, reason, hint in [
        (b"", {}, "empty", "empty"),
        (png[:3000], {}, "damaged", "cut off"),
        (base64.b64encode(png), {}, "base64", "decode"),
        (base64.encodebytes(buffer), size, "base64", "decode"),
        (b"data:image/png;base64," + base64.b64encode(png), {}, "base64", "decode"),
        (png.hex().encode(), {}, "hexadecimal", "decode"),
        (png.hex(" ").encode(), {}, "hexadecimal", "decode"),
        (dump, {}, "packet_headers", "EF01"),
        (dump[5:], size, "packet_headers", "EF01"),
        (np.random.default_rng(0).bytes(512), {}, "proprietary_template", "ISO 19794-2"),
        (buffer, {}, "raw_size_missing", "192x192 pixels at 8 bits"),
        (buffer[:-7], size, "raw_length", "36,864 at 4"),
        (saved(grey(), "GIF"), {}, "unsupported", "GIF"),
        (b"%PDF-1.7" + png, {}, "unsupported", "PDF"),
        (b"prints/ada.png", {}, "unsupported", "contents"),
    ]:
        error = refusal(data, **options)
        assert error.details["reason"] == reason, error.message
        assert hint in error.message


@pytest.mark.parametrize("side", [2049, 4097, 12_000, 100_000])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_header_with_too_many_pixels_is_refused_without_decoding(side):
    png = saved(grey(), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    refusal(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:], TooLargeError)
    refusal(b"P5 %d %d 255\n" % (side, side), TooLargeError)


def test_limits_on_bytes_and_on_pixels_after_rescaling():
    assert refusal(bytes(MOST_BYTES + 1), TooLargeError).details["reason"] == "bytes"
    assert "at 500 dpi" in refusal(saved(grey(), "PNG"), TooLargeError, dpi=50).message
    assert "one side" in refusal(bytes(50_000), TooLargeError, width=50_000, height=1).message


def chunk(kind, body):
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


def png_of(pixels, depth=8, interlaced=False, before=b"", after=b""):
    """Grey, with the chunks `before` and `after` its image data, which is in two."""
    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2), (1, 2, 0, 1)]
    parts = [pixels[top::down, left::across] for top, down, left, across in passes] if interlaced else [pixels]
    rows = [np.packbits(np.unpackbits(row[:, None], axis=1)[:, :depth]) for part in parts for row in part]
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", *pixels.shape[::-1], depth, 0, 0, 0, interlaced))
    image = chunk(b"IDAT", data[:100]) + chunk(b"IDAT", data[100:])
    return b"\x89PNG\r\n\x1a\n" + header + before + image + after + chunk(b"IEND", b"")


def test_a_grey_png_reads_the_same_whichever_library_decodes_it():
    pixels = np.random.default_rng(0).integers(16, size=(61, 50), dtype=np.uint8) * 17
    turned = Image.Exif()
    turned[0x0112] = 2
    exif = chunk(b"eXIf", turned.tobytes()[6:])
    gamma = chunk(b"gAMA", (45455).to_bytes(4))
    for options in ({}, {"depth": 4}, {"interlaced": True}, {"before": gamma}, {"after": chunk(b"tEXt", b"a\0IDAT")}):
        assert np.array_equal(pixels_of(png_of(pixels, **options)), pixels), options
    for place in ("before", "after"):
        assert np.array_equal(pixels_of(png_of(pixels, **{place: exif})), pixels[:, ::-1])
    clear = pixels_of(png_of(pixels, before=chunk(b"tRNS", b"\0\0")))
    assert np.array_equal(clear, np.where(pixels == 0, 255, pixels))
    assert np.array_equal(pixels_of(png_of(pixels) + b"padding"), pixels)


def test_a_damaged_grey_png_is_refused_or_read_whole():
    dice = np.random.default_rng(0)
    pixels = dice.integers(64, size=(40, 50), dtype=np.uint8)
    whole = png_of(pixels)
    for place in range(8, len(whole), 7):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x11]) + whole[place + 1 :]):
            with contextlib.suppress(UnreadableError, TooLargeError):
                assert np.array_equal(pixels_of(damaged), pixels)
