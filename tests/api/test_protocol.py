import tracemalloc
import unicodedata

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edged.api.errors import BadRequestError, EdgedError
from edged.api.operations import print_fields
from edged.api.requests import Print
from edged.api.settings import Settings
from edged.server.zmq.decoding import decode
from edged.service.admission import access
from edged.service.principal import LOCAL
from edged.service.table import OPERATIONS

PRINT = {"data": b"x"}


def parse(message):
    return access.parse(OPERATIONS[message["op"]], message, Settings(), LOCAL)


@pytest.mark.parametrize(
    ("message", "code", "named"),
    [
        ({"op": "ping", "v": 2}, "bad_request", "v:"),
        ({"op": "ping", "id": "x" * 256}, "bad_request", "id"),
        ({"op": "identify", "print": PRINT}, "bad_request", "Unknown field 'print'"),
        ({"op": "identify", "prints": []}, "bad_request", "prints"),
        ({"op": "identify", "prints": [PRINT] * 11}, "too_large", "10"),
        ({"op": "identify", "prints": [PRINT], "fpir": float("nan")}, "bad_request", "fpir"),
        ({"op": "identify", "prints": [PRINT], "fpir": 1}, "bad_request", "fpir"),
        ({"op": "identify", "prints": [PRINT], "limit": True}, "bad_request", "limit"),
        ({"op": "identify", "prints": [{"data": "iVBORw0KGgo="}]}, "bad_request", "base64"),
        ({"op": "classify", "print": {"data": b"", "dpi": 0}}, "bad_request", "dpi"),
        ({"op": "get", "subject": ""}, "bad_request", "1 to 255"),
        ({"op": "get", "subject": "é" * 128}, "bad_request", "1 to 255"),
        ({"op": "get", "subject": "a\nb"}, "bad_request", "control"),
        ({"op": "get", "subject": "\udcff"}, "bad_request", "subject"),
        ({"op": "update", "subject": "a", "valid_until": "2027-01-08"}, "bad_request", "with its zone"),
        ({"op": "update", "subject": "a", "valid_until": "2027-01-08T17:00"}, "bad_request", "with its zone"),
        ({"op": "update", "subject": "a", "valid_until": 1800000000}, "bad_request", "RFC 3339"),
        ({"op": "update", "subject": "a", "valid_until": "9999-12-31T23:59:59-05:00"}, "bad_request", "RFC 3339"),
        ({"op": "update", "subject": "a", "groups": "lab"}, "bad_request", "groups: it must be a list"),
        ({"op": "update", "subject": "a", "groups": [" "]}, "bad_request", "group's name"),
        ({"op": "update", "subject": "a", "details": {"badge": 7}}, "bad_request", "details.badge: it must be text"),
        ({"op": "identify", "prints": [PRINT], "groups": []}, "bad_request", "groups: it needs at least 1"),
        ({"op": "identify", "prints": [PRINT | {"finger": 12}]}, "bad_request", "13, 14 or 15 for a slap"),
        ({"op": "add_key", "name": "../up"}, "bad_request", "letters, digits"),
        (
            {"op": "store", "subject": "a", "prints": [{"template": b"", "digest": "?"}]},
            "bad_request",
            "not in the form",
        ),
        ({"op": "get", "subject": 7}, "bad_request", "subject"),
    ],
)
def test_a_refusal_names_its_cause(message, code, named):
    with pytest.raises(EdgedError) as caught:
        parse(message)
    assert caught.value.code == code
    assert named in caught.value.message


def test_the_print_at_fault_is_counted():
    with pytest.raises(BadRequestError) as caught:
        parse({"op": "identify", "prints": [PRINT, PRINT | {"finger": 11}]})
    assert caught.value.details["print"] == 1


def test_composed_and_decomposed_names_are_one_subject():
    assert parse({"op": "get", "subject": unicodedata.normalize("NFD", "Zoë")}).subject == "Zo\u00eb"


def test_a_digest_follows_the_data_and_what_is_declared():
    digest = Print(data=b"a", dpi=500).digest
    assert digest == Print(data=b"a", dpi=500.0).digest
    assert digest not in {Print(data=b"b", dpi=500).digest, Print(data=b"a", dpi=500, finger=1).digest}


def test_an_array_becomes_raw_pixels_row_by_row():
    assert print_fields(np.arange(6, dtype=np.uint8).reshape(3, 2).T) == {
        "data": bytes([0, 2, 4, 1, 3, 5]),
        "height": 2,
        "width": 3,
    }
    with pytest.raises(BadRequestError):
        print_fields(np.zeros((3, 2)))


@pytest.mark.parametrize(
    "frame",
    [
        b"\x91" * 1_000_000,
        b"\xdd\xff\xff\xff\xff",
        msgpack.packb({"prints": [[{}] * 1000] * 1000}),
        b"\xdc\x00\xff" * 1000 + b"\x80" * 1_000_000,
    ],
    ids=["deep", "false length", "many maps", "deep and wide"],
)
def test_a_hostile_frame_is_refused_in_little_memory(frame):
    tracemalloc.start()
    try:
        with pytest.raises(BadRequestError):
            decode(frame)
        assert tracemalloc.get_traced_memory()[1] < 4 * 2**20
    finally:
        tracemalloc.stop()


FIELDS = st.sampled_from(
    sorted(
        {name for kind in (Print, *(each.request for each in OPERATIONS.values())) for name in kind.model_fields}
        - {"op"}
    )
)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats()
    | st.text(max_size=4)
    | st.binary(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS | st.binary(max_size=2), inner, max_size=3),
    max_leaves=4,
)
MESSAGES = st.builds(
    lambda op, fields: msgpack.packb({"op": op, **fields}),
    st.sampled_from(sorted(OPERATIONS)),
    st.dictionaries(FIELDS, VALUES, max_size=3),
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(MESSAGES)
def test_any_frame_is_a_request_or_a_refusal(frame):
    try:
        assert parse(decode(frame)).op in OPERATIONS
    except EdgedError as error:
        assert error.code in ("bad_request", "too_large")
