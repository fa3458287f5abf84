import lmdb
import numpy as np
import pytest

from edged.gallery.cutting import Cutter
from edged.gallery.tables import PIECES, key_of


@pytest.mark.parametrize("page", [4096, 16384])
def test_the_pieces_of_any_size_join_to_the_whole(page):
    cutter, data = Cutter(), np.random.default_rng(0).bytes(3 * page)
    for size in [*range(0, 3 * page, 37), *range(page - 40, page + 40)]:
        pieces = cutter.pieces(data[:size], len(PIECES), page)
        assert len(pieces) == len(PIECES)
        assert b"".join(pieces) == data[:size]


def test_pages_are_nearly_full_even_after_a_restart(tmp_path):
    sizes = np.random.default_rng(0).integers(4000, 8000, 600).tolist()
    with lmdb.open(str(tmp_path), map_size=2**26) as database, database.begin(write=True) as writing:
        page = database.stat()["psize"]
        for number, size in enumerate(sizes):
            if number % 200 == 0:
                cutter = Cutter()
            for end, piece in zip(PIECES, cutter.pieces(bytes(size), len(PIECES), page), strict=True):
                writing.put(key_of(number) + end, piece, append=True)
        used = writing.stat(database.open_db())
    assert page * (used["leaf_pages"] + used["overflow_pages"]) < 1.03 * sum(sizes)
