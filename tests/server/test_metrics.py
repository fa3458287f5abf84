"""The port on which metrics are scraped."""

import socket
import struct
import threading
from dataclasses import replace

from edged.server.metrics import serving_metrics


def test_a_connection_that_breaks_or_idles_leaves_nothing_in_the_log(
    engine, free_port, scrape, eventually, capfd, caplog, monkeypatch
):
    monkeypatch.setattr("edged.server.metrics._Handler.timeout", 0.5)
    service, place = engine.service, ("127.0.0.1", free_port())
    service.settings = replace(service.settings, metrics=f"127.0.0.1:{place[1]}")
    with serving_metrics(service):
        threads = set(threading.enumerate())
        with socket.create_connection(place) as broken, socket.create_connection(place, 60) as idle:
            broken.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            broken.close()
            assert idle.recv(1) == b""
        eventually(lambda: set(threading.enumerate()) <= threads)
        assert scrape(service.settings.metrics)("edged_gallery_prints") == 0
    assert (capfd.readouterr().err, caplog.messages) == ("", [])
