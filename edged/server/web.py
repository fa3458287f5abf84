"""The HTTP interface and the console, on one port. It needs the extra `web`."""

from collections.abc import Iterator
from contextlib import contextmanager

from starlette.applications import Starlette

from edged.server.console.app import Console
from edged.server.http.api import Api
from edged.server.http.intake import Intake
from edged.server.http.server import Server
from edged.service.service import Service


@contextmanager
def serving(service: Service) -> Iterator[str]:
    """Yields the address of the console."""
    server = Server(service.settings, service.clock.read().earliest)
    intake = Intake()
    api = Api(service, intake, server.stopping)
    console = Console(service, intake, server.port, secure=server.url.startswith("https:"))
    service.links.url = server.url
    with server.running(Starlette(routes=[*api.routes, *console.routes]), service.supervisor):
        yield server.url
