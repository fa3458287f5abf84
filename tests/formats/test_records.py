import json
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edged.api.errors import TooLargeError, UnreadableError
from edged.core.template import ANGLE, KIND, QUALITY, Template, X, Y
from edged.formats import read
from edged.formats.export.minutiae_records import EDITIONS, write
from edged.formats.standards import minutiae_records
from edged.formats.standards.positions import FINGERS
from tests.support.specimens import template


def turn_between(one, other):
    return np.abs(np.angle(np.exp(1j * (one - other))))


def iso_2005(resolution=197, extension=b""):
    """An ending at (100, 14) that points up the screen, and a bifurcation at (300, 200) that points left."""
    view = bytes([7, 0, 80, 2]) + struct.pack(">HHBB", 0x4000 | 100, 14, 64, 90) + bytes.fromhex("812c00c88000")
    body = struct.pack(">5HBx", 0, 512, 512, resolution, resolution, 1) + view + struct.pack(">H", len(extension))
    return b"FMR\0 20\0" + struct.pack(">I", 12 + len(body + extension)) + body + extension


@pytest.mark.parametrize("data", [iso_2005(), iso_2005(500), iso_2005(0), iso_2005(extension=bytes(40)) + b"\xff" * 99])
def test_a_record_arrives_in_the_one_coordinate_frame(data):
    (capture,) = read(data)
    assert capture.finger == 7 and capture.image is None
    assert np.allclose(capture.minutiae, [[100, 14, 1.5 * np.pi, 1, 0.9], [300, 200, np.pi, -1, 0.6]])


def test_resolution_and_mirroring_apply_to_minutiae():
    assert np.allclose(read(iso_2005(394))[0].minutiae[:, :2], [[50, 7], [150, 100]], atol=0.2)
    assert np.allclose(read(iso_2005(), dpi=250)[0].minutiae[:, :2], [[200, 28], [600, 400]])
    assert np.allclose(
        read(iso_2005(), mirrored=True)[0].minutiae[:, :3], [[200, 14, 1.5 * np.pi], [0, 200, 0]], atol=1e-6
    )


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.sampled_from(list(EDITIONS)),
    st.lists(st.tuples(st.integers(0, 10), st.integers(0, 128)), min_size=1, max_size=12),
    st.binary(max_size=40),
)
def test_what_is_written_reads_back_whatever_follows_it(edition, views, padding):
    prints = [(finger, template(seed, count), seed % 4) for seed, (finger, count) in enumerate(sorted(views))]
    captures = read(write(prints, edition) + padding)
    assert [(capture.finger, capture.impression) for capture in captures] == [each[::2] for each in prints]
    for capture, (_, written, _) in zip(captures, prints, strict=True):
        assert np.allclose(capture.minutiae[:, [X, Y, KIND, QUALITY]], written.minutiae[:, [X, Y, KIND, QUALITY]])
        assert np.all(turn_between(capture.minutiae[:, ANGLE], written.minutiae[:, ANGLE]) <= np.radians(1.01))


@pytest.mark.parametrize(("stored", "short", "long"), [(3, 3, 3), (21, 1, 1), (29, 0, 29), (41, 0, 24), (99, 0, 29)])
def test_an_impression_type_becomes_the_nearest_that_the_edition_has(stored, short, long):
    written = {edition: read(write([(1, template(0), stored)], edition))[0].impression for edition in EDITIONS}
    assert written == {"iso2005": short, "ansi2004": short, "iso2011": long, "ansi2009": long}


def test_a_resampled_template_is_written_in_true_units():
    true = template(0)
    enlarged = true.minutiae.copy()
    enlarged[:, [X, Y]] = 2 * enlarged[:, [X, Y]] + 0.5
    assert write([(1, Template(enlarged, None, 70, 2.0), 0)], "iso2005") == write([(1, true, 0)], "iso2005")


def test_a_long_ansi_record_uses_the_six_byte_length():
    record = write([(n % 10 + 1, template(n, 128), 0) for n in range(100)], "ansi2004")
    assert struct.unpack_from(">HI", record, 8) == (0, len(record))
    assert len(minutiae_records.parse(record)) == 100
    with pytest.raises(TooLargeError, match="prints in one file"):
        read(record)
    assert len(read(record, finger=3)) == 10


def test_views_that_cannot_be_numbered_are_refused():
    with pytest.raises(TooLargeError, match="16 views"):
        write([(1, template(0), 0)] * 17, "iso2005")


@pytest.mark.parametrize("edition", EDITIONS)
def test_a_record_cut_among_its_minutiae_is_never_read_in_part(edition):
    record = write([(2, template(0, 8), 0), (7, template(1, 8), 0)], edition)
    for length in range(len(record) - 2):
        with pytest.raises(UnreadableError):
            read(record[:length])


def test_xyt_in_both_conventions_of_nbis():
    default = read(b"100 386 270 90\r\n300 200 0 50\r\n\r\n")[0].minutiae
    m1 = read(b"100 0 45 90\n300 186 90 50")[0].minutiae
    assert np.allclose(default, [[100, 0, 1.5 * np.pi, 0, 0.9], [300, 186, np.pi, 0, 0.5]])
    assert np.allclose(m1, default)


def test_a_record_without_angles_is_refused():
    with pytest.raises(UnreadableError, match="same angle"):
        read(b"".join(b"%d %d 0 50\n" % (50 + 30 * n, 50 + n * 37 % 200) for n in range(6)))


def test_bad_xyt():
    with pytest.raises(UnreadableError, match="line 2"):
        read(b"1 2 3 4\n1 2 x\n")
    with pytest.raises(TooLargeError):
        read(b"1 2 3 4\n" * 1001)


def test_the_standards_own_examples(shared):
    parses = sorted(shared.glob("formats/minutiae/*/*.json"))
    assert len(parses) == 5
    for parse in parses:
        views = minutiae_records.parse(parse.with_suffix(".dat").read_bytes())
        steps = 256 if parse.name.startswith("iso") else 180
        for view, right in zip(views, json.loads(parse.read_text())["fingerprints"], strict=True):
            assert FINGERS[view.position].startswith(right["position"].lower().replace("_", " "))
            kinds = {"ENDING": 1, "BIFURCATION": -1}
            expected = np.array(
                [
                    (m["positionX"], m["positionY"], m["angle"], kinds.get(m["type"], 0), m["quality"] / 100)
                    for m in right["minutiae"]
                ]
            )
            assert np.allclose(view.minutiae[:, [X, Y, KIND, QUALITY]], expected[:, [X, Y, KIND, QUALITY]])
            assert turn_between(view.minutiae[:, ANGLE], -expected[:, ANGLE] * 2 * np.pi / steps).max() < 1e-5
