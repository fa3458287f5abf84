"""The port on which Prometheus scrapes the metrics."""

import logging
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler

from prometheus_client.exposition import ThreadingWSGIServer, make_wsgi_app

from edged.api.endpoints import host_and_port
from edged.api.errors import BadRequestError
from edged.service.service import Service
from edged.service.supervisor import Job, Stage


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, *_: Any) -> None:
        pass


class _Server(ThreadingWSGIServer):
    timeout = 0.25

    def __init__(self, host: str, port: int) -> None:
        self.address_family, *_, place = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        super().__init__((str(place[0]), port), _Handler)

    def handle_error(self, *_: Any) -> None:
        """A scraper's lost connection is no news, and socketserver's traceback would break the log's form."""
        if not isinstance(error := sys.exception(), OSError):
            logging.getLogger("edged.metrics").error("A scrape failed: %s.", type(error).__name__)

    def run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            self.handle_request()


@contextmanager
def serving_metrics(service: Service) -> Iterator[None]:
    registry, address = service.metrics.registry, service.settings.metrics
    if address == "off":
        yield
        return
    try:
        server = _Server(*host_and_port(address, listening=True))
    except OSError as error:
        message = f"Cannot serve metrics on {address}: {error.strerror}. Give --metrics another address, or off."
        raise BadRequestError(message, reason="settings") from None
    with server:
        server.set_app(make_wsgi_app(registry))
        job = service.supervisor.start(Job("metrics", Stage.NETWORK, server.run, essential=False))
        try:
            yield
        finally:
            job.stop()
