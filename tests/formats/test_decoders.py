import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edged.api.errors import UnreadableError
from edged.formats import read
from edged.formats.images import decoders
from edged.formats.resolution import Stated
from tests.support.specimens import grey, saved, wsq


def assert_still_decodes():
    assert np.array_equal(read(saved(grey(), "BMP"))[0].image, grey())


def test_a_small_png_needs_no_child_and_other_files_reuse_one():
    decoders.close_idle()
    read(saved(grey(), "PNG"))
    assert not decoders.idle
    assert_still_decodes()
    (child,) = decoders.idle
    assert_still_decodes()
    assert list(decoders.idle) == [child]


def test_a_decoder_that_overruns_is_stopped():
    slow = b"P2 1500 1500 255\n" + b"17 " * 1500**2
    with pytest.raises(UnreadableError, match="was stopped after"):
        decoders.decode(slow, "PPM", Stated(), seconds=0.01)
    assert_still_decodes()


def test_a_file_that_crashes_the_wsq_library_costs_one_call():
    pytest.importorskip("wsq")
    data = bytearray(wsq(grey()))
    data[data.index(b"\xff\xa4") + 4] = 0  # A filter with no taps.
    with pytest.raises(UnreadableError, match="WSQ image is damaged"):
        read(bytes(data))
    assert_still_decodes()


def test_a_crash_is_reported_as_damage(monkeypatch):
    decoders.close_idle()
    ask = decoders.Decoder.ask

    def crash_first(decoder, request):
        decoder.process.send_signal(signal.SIGSEGV)
        return ask(decoder, request)

    with monkeypatch.context() as patch:
        patch.setattr(decoders.Decoder, "ask", crash_first)
        with pytest.raises(UnreadableError, match="decoder crashed"):
            read(saved(grey(), "BMP"))
    assert_still_decodes()


def test_a_child_that_died_while_idle_costs_nothing():
    decoders.warm_up()
    os.kill(decoders.idle[-1].process.pid, signal.SIGKILL)
    assert_still_decodes()


def test_threads_get_their_own_images():
    together = threading.Barrier(3)

    def decode(finger):
        together.wait()
        return all(np.array_equal(read(saved(grey(finger), "TIFF"))[0].image, grey(finger)) for _ in range(20))

    with ThreadPoolExecutor(3) as threads:
        assert all(threads.map(decode, range(3)))
    assert len(decoders.idle) <= 3
