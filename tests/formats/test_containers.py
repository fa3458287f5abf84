import numpy as np
import pytest

from edged.api.errors import TooLargeError, UnreadableError
from edged.formats import read
from tests.support.specimens import grey, iso_image_2005, iso_image_2011, saved, tagged, transaction, type_4, type_14


def patch(position):
    """A different image for each position, with every separator byte in it."""
    pixels = grey()[100 + position : 160 + position, 100:180].copy()
    pixels[0, :4] = (0x1C, 0x1D, 0x1E, 0x1F)
    return pixels


def card(positions):
    files = {position: saved(patch(position), "PNG") if position % 2 else None for position in positions}
    return [
        transaction(*(type_4(position, patch(position), files[position]) for position in positions)),
        transaction(*(type_14(position, patch(position), files[position]) for position in positions)),
        iso_image_2011([(position, patch(position), files[position]) for position in positions]),
        iso_image_2011([(position, patch(position), None) for position in positions], 2, 197, certified=True),
        iso_image_2005([(position, patch(position)) for position in positions]),
    ]


@pytest.mark.parametrize("container", range(5))
def test_a_card_gives_its_ten_fingers_and_names_the_rest(container):
    skipped = []
    captures = read(card([*range(1, 15), 21])[container] + bytes(7), skipped=skipped)
    assert [capture.finger for capture in captures] == list(range(1, 11))
    assert all(np.array_equal(capture.image, patch(capture.finger)) for capture in captures)
    slaps = ["right four-finger slap", "left four-finger slap"]
    assert skipped == ["plain right thumb", "plain left thumb", *slaps, "palm (position 21)"]


def test_a_plain_thumb_stands_in_for_a_missing_rolled_one():
    assert [capture.finger for capture in read(card([1, 11, 12])[0])] == [1, 6]


def test_a_slap_is_read_only_for_the_fingers_that_the_file_lacks():
    data = card([2, 3, 4, 5, 7, 13, 14])[1]
    assert [capture.finger for capture in read(data)] == [2, 3, 4, 5, 7, 14]
    assert [read(data, finger=finger)[0].finger for finger in (7, 8, 13)] == [7, 14, 13]


def test_finger_picks_from_several_and_names_a_single_one():
    (picked,) = read(card([2, 3, 4])[0], finger=3)
    assert picked.finger == 3 and np.array_equal(picked.image, patch(3))
    assert read(card([0])[0], finger=5)[0].finger == 5
    with pytest.raises(UnreadableError, match="no left thumb"):
        read(card([2, 3])[0], finger=6)


def test_a_file_with_no_single_finger_says_what_it_holds():
    amputated = (14, tagged(14, {13: b"9", 18: b"9\x1fXX"}))
    palm = (15, tagged(15, {999: b"\x1c\x1d"}))
    with pytest.raises(UnreadableError, match=r"joint or tip, left ring finger \(amputated.*palm \(type 15\)"):
        read(transaction(type_14(19, patch(0)), amputated, palm))


def test_the_container_states_the_resolution():
    pixels = patch(0)
    for data in (
        transaction(type_4(1, pixels), per_millimetre=b"39.37"),
        transaction(type_14(1, pixels, saved(pixels, "PNG", dpi=(500, 500)), dpi=1000)),
        transaction(type_14(1, pixels, saved(pixels, "PNG", dpi=(1000, 1000)), dpi=0)),
        iso_image_2011([(1, pixels, None)], 2, 394),
        iso_image_2005([(1, pixels)], 1000),
    ):
        assert read(data)[0].image.shape == (30, 40)


@pytest.mark.parametrize("container", range(5))
def test_a_cut_off_container_is_never_read_in_part(container):
    data = card([1, 2])[container]
    for length in range(10, len(data), 97):
        with pytest.raises(UnreadableError):
            read(data[:length])


def test_limits_on_a_file():
    pixel = np.zeros((1, 1), np.uint8)
    with pytest.raises(TooLargeError, match="prints in one file"):
        read(transaction(*[type_4(1, pixel)] * 41))
    with pytest.raises(TooLargeError, match="records"):
        read(transaction(*[type_4(13, pixel)] * 1001))
    largest = saved(np.zeros((4096, 4096), np.uint8), "PNG", compress_level=1)
    with pytest.raises(TooLargeError, match="pixels in one file"):
        read(transaction(*[type_14(1, pixel, largest, dpi=4000)] * 5))


def test_every_sample_is_read_or_refused_for_a_stated_reason(shared):
    refused = {"pass-type-14.an2": "only: joint or tip", "iso39794-4.der": "39794"}
    not_files_of_prints = ("staff", "stored")
    paths = [path for path in shared.glob("formats/**/*.*") if path.suffix != ".json"]
    paths = [path for path in paths if path.parent.name not in not_files_of_prints]
    assert len(paths) > 200
    for path in paths:
        if path.name in refused:
            with pytest.raises(UnreadableError, match=refused[path.name]):
                read(path.read_bytes())
        else:
            fingers = [capture.finger for capture in read(path.read_bytes())]
            assert fingers == list(range(1, 11)) if "tpcard" in path.name else fingers
