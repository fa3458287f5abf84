"""Keeps image decoders in child processes, so that a crash or a hang in one costs a single file.

A child is started when none is idle and is kept for the next file, so there are at most as many as calling threads.
"""

import atexit
import os
import signal
import subprocess
import sys
from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np

from edged.api.errors import EdgedError, TooLargeError, UnreadableError
from edged.formats.images import decoder_process, files
from edged.formats.images.files import Picture
from edged.formats.resolution import Stated

DEADLINE_SECONDS = 15.0
"""Seconds that a decoder may take. JPEG 2000 at the pixel limit takes a few."""
SMALL_PNG_BYTES = 2**20
"""Largest PNG that is decoded in the caller: it is zlib and row filters, in time bounded by its size."""


class Decoder:
    """One child process."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", decoder_process.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )
        assert self.process.stdin and self.process.stdout
        self._requests, self._replies = self.process.stdin, self.process.stdout
        try:
            decoder_process.receive(self._replies)
        except EOFError as error:
            self.close()
            raise EdgedError(f"The image decoder did not start: run {self.process.args!r} to see why.") from error

    def ask(self, request: dict[str, Any]) -> dict[str, Any] | None:
        """The reply, or None if the child died."""
        try:
            decoder_process.send(self._requests, request)
            return decoder_process.receive(self._replies)
        except (EOFError, BrokenPipeError):
            return None

    def close(self) -> None:
        self.process.kill()
        with suppress(BrokenPipeError):
            self._requests.close()
        self._replies.close()
        self.process.wait()


idle: deque[Decoder] = deque()
os.register_at_fork(after_in_child=idle.clear)


def decode(data: bytes, name: str, stated: Stated, seconds: float = DEADLINE_SECONDS) -> Picture:
    """As `edged.formats.images.files.decode`, with the decoder's death as one more kind of damage."""
    if name == "PNG" and len(data) <= SMALL_PNG_BYTES:
        return files.decode(data, name, stated)
    reply = _ask({"data": data, "format": name, "stated": stated, "seconds": seconds})
    if "code" in reply:
        kind = TooLargeError if reply["code"] == TooLargeError.code else UnreadableError
        raise kind(reply["message"], reason=reply["reason"])
    pixels = np.frombuffer(reply["pixels"], np.uint8).reshape(reply["shape"])
    return Picture(pixels, reply["scale"], reply["pages"])


def warm_up() -> None:
    """Starts a child, so that the first file does not wait for one."""
    if not idle:
        idle.append(Decoder())


@atexit.register
def close_idle() -> None:
    while decoder := _take_idle():
        decoder.close()


def _take_idle() -> Decoder | None:
    try:
        return idle.pop()
    except IndexError:
        return None


def _ask(request: dict[str, Any]) -> dict[str, Any]:
    used = _take_idle()
    while True:
        decoder = used or Decoder()
        reply = decoder.ask(request)
        if reply and reply.get("reason") != "damaged":
            idle.append(decoder)
            return reply
        # A damaged file may have left the C libraries' memory in any state.
        decoder.close()
        if reply:
            return reply
        if decoder.process.returncode == -signal.SIGALRM:
            fault = f"was stopped after {request['seconds']:g} seconds"
            break
        if not used:
            fault = "crashed"
            break
        # An earlier file may be what killed a used child, so only a fresh child's death is blamed on this one.
        used = None
    raise UnreadableError(f"The {request['format']} image is damaged: its decoder {fault}.", reason="decoder_failed")
