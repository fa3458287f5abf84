"""Runs uvicorn on a thread of the daemon."""

import asyncio
import ipaddress
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import uvicorn
from starlette.types import ASGIApp

from edged.api.settings import Settings
from edged.server.http.connections import Listener
from edged.server.http.guard import IDLE_SECONDS, Guard
from edged.server.http.tls import own_names, secured
from edged.service.supervisor import Job, Stage, Supervisor

STOP_SECONDS = 10
"""How long a stop waits for the requests in progress."""
SWEEP_SECONDS = 1
BACKLOG = 128


class Server:
    """The HTTP port. It binds at once, so that `url` is known and a mistaken setting stops the daemon's start."""

    def __init__(self, settings: Settings, now: float) -> None:
        assert settings.http
        self._listener = Listener(settings.http)
        address, self.port = self._listener.getsockname()[:2]
        loopback = ipaddress.ip_address(address).is_loopback
        try:
            self._tls, certified = secured(settings, loopback, datetime.fromtimestamp(now, UTC))
        except BaseException:
            self._listener.close()
            raise
        own = own_names(settings)
        self._hosts = {*own, *certified}
        usable = [name for name in (*own, *certified) if "*" not in name and (name in certified or not certified)]
        host = (usable or own)[0] if self._tls else address
        self.url = f"{'https' if self._tls else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"
        self.stopping = asyncio.Event()
        """The event that ends the streams."""

    @contextmanager
    def running(self, app: ASGIApp, supervisor: Supervisor) -> Iterator[None]:
        config = uvicorn.Config(
            Guard(app, self._listener, self._hosts),
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=BACKLOG,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=STOP_SECONDS,
        )
        config.load()
        config.ssl = self._tls
        server = uvicorn.Server(config)
        # This loop accepts through the listener's own method, which uvloop would not.
        runner = asyncio.Runner(loop_factory=asyncio.SelectorEventLoop)
        loop = runner.get_loop()
        serving = loop.create_task(server.serve([self._listener]))

        def run(stopping: threading.Event) -> None:
            runner.run(self._sweep(serving))
            if stopping.is_set():
                runner.close()

        def finish() -> None:
            loop.call_soon_threadsafe(self.stopping.set)
            server.should_exit = True

        job = supervisor.start(Job("http", Stage.NETWORK, run, finish))
        try:
            yield
        finally:
            job.stop()

    async def _sweep(self, serving: asyncio.Task[None]) -> None:
        """Runs the loop for as long as uvicorn serves. Its connections outlast a restart of this."""
        while not serving.done():
            await asyncio.wait([serving], timeout=SWEEP_SECONDS)
            self._listener.sweep()
        serving.result()
