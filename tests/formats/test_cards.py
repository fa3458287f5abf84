"""What identity cards, passports and agencies hand over."""

import numpy as np
import pytest
from PIL import Image

from edged.api.errors import TooLargeError, UnreadableError
from edged.formats import read
from edged.formats.export.minutiae_records import write
from tests.support import specimens
from tests.support.specimens import ansi_381, data_group, element, grey, iso_image_2005, piv, saved, template

PIXELS = grey()[100:160, 100:180]
RECORD = write([(2, template(0), 0), (7, template(1), 0)], "ansi2004")


def reason(data):
    with pytest.raises(UnreadableError) as caught:
        read(data)
    return caught.value.reason


@pytest.mark.parametrize("data", [piv(RECORD), element("53", piv(RECORD)) + b"\x90\0", piv(RECORD)[4:]])
def test_a_piv_object_is_read_with_or_without_its_wrappers(data):
    for capture, bare in zip(read(data), read(RECORD), strict=True):
        assert capture.finger == bare.finger and np.array_equal(capture.minutiae, bare.minutiae)


def test_a_passports_header_gives_the_position_that_its_record_lacks():
    blocks = [(subtype, iso_image_2005([(position, PIXELS)])) for subtype, position in ((9, 0), (6, 0), (9, 3), (0, 0))]
    captures = read(data_group(*blocks))
    assert [capture.finger for capture in captures] == [2, 6, 3, 0]
    assert np.array_equal(captures[0].image, PIXELS)


def test_what_a_card_holds_in_another_form_is_named():
    record = iso_image_2005([(2, PIXELS)])
    assert reason(piv(RECORD, security=0x0F)) == "unsupported"
    assert reason(data_group((9, record), block="7f2e")) == "unsupported"
    assert reason(element("64", bytes.fromhex("a007800103810207e3") + bytes(500))) == "unsupported"
    assert reason(data_group((0, b"FAC\0" + bytes(99)), group="75")) == "no_fingers"
    assert reason(piv(RECORD)[:200]) == reason(data_group((9, record))[:-1]) == "damaged"


def test_an_endless_tag_and_endless_templates_are_refused():
    assert reason(element("63", element("7f61", b"\xff" * 60_000))) == "damaged"
    with pytest.raises(TooLargeError):
        read(element("63", element("7f61", element("7f60", b"") * 20_000)))


def test_ansi_381_is_told_from_its_iso_twin():
    captures = read(ansi_381([(2, PIXELS), (3, PIXELS)]) + bytes(9))
    assert [capture.finger for capture in captures] == [2, 3] and np.array_equal(captures[1].image, PIXELS)
    assert reason(ansi_381([(2, PIXELS), (3, PIXELS)])[:-5]) == "damaged"


@pytest.mark.parametrize("block", specimens.TYPE_9_BLOCKS)
def test_each_block_of_type_9_arrives_in_the_one_coordinate_frame(block):
    (capture,) = read(specimens.transaction(specimens.type_9(specimens.TYPE_9_BLOCKS[block])))
    assert (capture.finger, capture.impression) == (7, 3)
    assert np.allclose(capture.minutiae[:, :4], [[100, 0, 1.5 * np.pi, 1], [300, 200, np.pi, -1]])


def test_type_9_gives_way_to_its_image():
    data = specimens.transaction(specimens.type_9(specimens.TYPE_9_BLOCKS["legacy"]), specimens.type_14(7, PIXELS))
    assert len(read(data)) == 2
    (capture,) = read(data.replace(b"\x1e14\x1f2", b"\x1e14\x1f1"))
    assert capture.image is not None


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF"])
@pytest.mark.parametrize(("orientation", "shape"), [(3, (30, 80)), (6, (80, 30)), (7, (80, 30))])
def test_unequal_resolutions_turn_with_the_image(format, orientation, shape):
    exif = Image.Exif()
    exif[274] = orientation
    assert read(saved(PIXELS, format, dpi=(500, 1000), exif=exif))[0].image.shape == shape


def test_a_cameras_picture_is_told_what_it_needs():
    exif = Image.Exif()
    exif[271] = "Camera"
    with pytest.raises(TooLargeError, match=r"crop it.*`dpi`.*`mirrored`"):
        read(saved(np.zeros((2000, 3000), np.uint8), "JPEG", exif=exif))
