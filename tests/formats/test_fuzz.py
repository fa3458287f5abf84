"""Damaged files get one of our errors or a sound reading. Set FUZZ_ROUNDS for a longer run."""

import os
import random
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edged.api.errors import BadRequestError, TooLargeError, UnreadableError
from edged.formats import read
from edged.formats.sheets import manifest
from edged.formats.standards.positions import SLAPS
from tests.support.specimens import small_records

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1500"))
EDGES = [
    b"\0",
    b"\xff",
    b"\0\0\0\0",
    b"\xff\xff\xff\xff",
    b"\x7f\xff",
    b"\x1c",
    b"\x1d",
    b"\x1e",
    b"\x1f",
    b"9" * 12,
    b"\n",
]
MANIFEST = 'Prints\npath;subject;dpi;finger;mirrored;pattern;width\na\\b.png;"Zoë";500,0;right thumb;no;W;12\n'.encode()


def mutated(data, dice):
    data = bytearray(data)
    for _ in range(dice.choice((1, 1, 2, 5))):
        at = dice.randrange(len(data) + 1)
        source = dice.randrange(len(data) + 1)
        piece = dice.choice((dice.randbytes(1), dice.choice(EDGES), b"%d" % dice.randrange(20), data[source:][:9]))
        replaced = dice.choices((len(piece), 0, dice.randrange(12), len(data)), (16, 1, 1, 1))[0]
        data[at : at + replaced] = piece
    return bytes(data)


def is_read(data, **options):
    try:
        captures = read(data, **options)
    except (UnreadableError, TooLargeError) as error:
        assert error.details["reason"]
        return False
    assert captures
    for capture in captures:
        assert 0 <= capture.finger <= 10 or (capture.finger in SLAPS and capture.image is not None)
        if capture.image is None:
            assert capture.minutiae.dtype == np.float32 and np.isfinite(capture.minutiae).all()
        else:
            assert capture.image.dtype == np.uint8 and capture.image.ndim == 2 and capture.image.size
    return True


@pytest.mark.parametrize("specimen", range(13))
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_mutated_files(specimen):
    original = small_records()[specimen]
    assert is_read(original)
    dice = random.Random(specimen)
    survivors = sum(is_read(mutated(original, dice), mirrored=dice.random() < 0.2) for _ in range(ROUNDS))
    assert 0 < survivors < ROUNDS


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.sampled_from(
        [b"", b"FMR\0 20\0", b"FMR\x00030\0", b"FIR\x00010\0", b"FIR\x00020\0", b"1.001:20\x1d", b"1 2 3\n"]
    ),
    st.binary(max_size=120),
    st.none() | st.tuples(st.integers(1, 12), st.integers(1, 12)),
)
def test_arbitrary_bytes(start, rest, size):
    width, height = size or (None, None)
    was_read = is_read(start + rest, width=width, height=height)
    assert was_read or not size or len(start + rest) != width * height


def test_mutated_manifests(tmp_path):
    dice = random.Random(0)
    path = tmp_path / "manifest.csv"
    survivors = 0
    for _ in range(ROUNDS):
        path.write_bytes(mutated(MANIFEST, dice))
        with suppress(BadRequestError):
            survivors += all(row.subject for row in manifest.rows(path))
    assert 0 < survivors < ROUNDS
