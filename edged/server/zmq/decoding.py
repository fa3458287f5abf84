"""Turns a frame into a message, in memory that the frame's size bounds."""

from collections.abc import Sized
from typing import Any

import msgpack

from edged.api.errors import BadRequestError
from edged.api.wire import check_size

MOST_VALUES = 5000
"""The most values in a request, several times the largest enrolment. A megabyte of empty maps unpacks to 72 MB."""


def decode(frame: bytes | memoryview) -> dict[str, Any]:
    check_size(len(frame))
    values = 0

    def counted(container: Sized) -> Sized:
        nonlocal values
        values += 1 + len(container)
        if values > MOST_VALUES:
            raise ValueError("too many values")
        return container

    try:
        message = msgpack.unpackb(
            frame, object_hook=counted, list_hook=counted, max_array_len=MOST_VALUES, max_map_len=64, max_ext_len=0
        )
    except (ValueError, msgpack.UnpackException) as error:
        cause = str(error)[:100] or type(error).__name__
        raise BadRequestError(f"The frame is not a msgpack request ({cause}).", reason="not_msgpack") from None
    if not isinstance(message, dict):
        raise BadRequestError("A request is a msgpack map.", reason="not_a_map")
    return message
