"""The program that decodes images for `edged.formats.images.decoders`: one file at a time, until its input closes."""

import os
import resource
import signal
import struct
import sys
from typing import IO, Any

import msgpack

from edged.api.errors import EdgedError
from edged.formats.images.files import decode
from edged.formats.resolution import Stated

MOST_MEMORY = 2**30
"""Bytes that a decoder may take: several times what the largest image that is allowed needs."""
_LENGTH = struct.Struct("I")


def send(pipe: IO[bytes], message: dict[str, Any]) -> None:
    packed = msgpack.packb(message)
    pipe.write(_LENGTH.pack(len(packed)))
    pipe.write(packed)
    pipe.flush()


def receive(pipe: IO[bytes]) -> dict[str, Any]:
    """Raises EOFError once the other end is gone."""
    (length,) = _LENGTH.unpack(_exactly(pipe, _LENGTH.size))
    return dict(msgpack.unpackb(_exactly(pipe, length), use_list=False))


def _exactly(pipe: IO[bytes], count: int) -> bytes:
    data = pipe.read(count)
    if len(data) < count:
        raise EOFError
    return data


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    # The alarm has no handler, so the kernel ends this process even if it is stuck in C.
    signal.setitimer(signal.ITIMER_REAL, request["seconds"])
    try:
        picture = decode(request["data"], request["format"], Stated(*request["stated"]))
    except EdgedError as error:
        return {"code": error.code, "message": error.message, "reason": error.details["reason"]}
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    pixels = picture.pixels
    return {"pixels": pixels.tobytes(), "shape": pixels.shape, "scale": picture.scale, "pages": picture.pages}


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _, allowed = resource.getrlimit(resource.RLIMIT_DATA)
    if allowed == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    # C libraries print complaints, which must not land among the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    send(replies, {"ready": True})
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        send(replies, _answer(receive(sys.stdin.buffer)))


if __name__ == "__main__":
    main()
