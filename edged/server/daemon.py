"""`edged serve`: one service, the transports that the settings ask for, and the process around them."""

import gc
import logging
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from edged.api.errors import BadRequestError
from edged.api.fleet import head_folder
from edged.api.settings import Settings
from edged.core.memory import frugally
from edged.engine.compiling import compiled_apart
from edged.formats import decoders
from edged.server.notify import Notifier
from edged.server.zmq.sockets import Sockets
from edged.server.zmq.transport import TICK_SECONDS, Transport
from edged.service.lanes import Lanes
from edged.service.log import Log
from edged.service.principal import LOCAL
from edged.service.service import Service


def serve(settings: Settings) -> None:
    """Serves a gallery until SIGTERM or SIGINT."""
    os.umask(0o077)
    log = Log()
    logging.basicConfig(handlers=[log])
    logging.getLogger("edged").setLevel(logging.INFO)
    logging.captureWarnings(True)
    # Log rotation and a closed terminal send it, and neither is a reason to shut the doors.
    signal.signal(
        signal.SIGHUP, lambda *_: log("hangup", message="SIGHUP is ignored. Restart edged to change a setting.")
    )
    try:
        with compiled_apart(), frugally():
            service = Service(settings)
        with service, closing(Sockets(settings, service.keys)) as sockets:
            service.public_key = sockets.public_key
            with service.metrics.served(settings.metrics):
                Daemon(service, sockets, log).run()
        log("stopped")
    finally:
        log.finish()


class Daemon:
    def __init__(self, service: Service, sockets: Sockets, log: Log) -> None:
        self._service = service
        self._sockets = sockets
        self._log = log
        self._notifier = Notifier()
        self._extras = ExitStack()
        self._joined = False

    def run(self) -> None:
        service = self._service
        with closing(Transport(service, self._sockets, self._log)) as transport:
            decoders.warm_up()
            with compiled_apart():
                service.warm_up()
            # Until here, which can take minutes, a signal ends the process at once. The gallery is safe from that.
            stop = threading.Event()
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, lambda *_: stop.set())
            lanes = service.start(self._log)
            try:
                self._announce(lanes)
                transport.run(stop, lambda: self._tick(lanes))
            finally:
                self._notifier.send("STOPPING=1")
                stopping = threading.Thread(target=self._stop, args=[lanes])
                stopping.start()
                while stopping.is_alive():
                    stopping.join(TICK_SECONDS)
                    transport.send_finished()

    def _announce(self, lanes: Lanes) -> None:
        settings = self._service.settings
        self._join_fleet()
        web = {"http": self._serve_web()} if settings.http else {}
        self._sockets.open_network()
        gc.freeze()  # a full collection would otherwise walk numba's heap in the middle of some request
        info = self._service.call(LOCAL, {"op": "info"}).result()
        self._log("ready", listen=self._sockets.endpoints, workers=lanes.sizes["decision"], **web, **info)
        self._notifier.send("READY=1")

    def _tick(self, lanes: Lanes) -> None:
        lanes.expire()
        if lanes.answering(self._notifier.period):
            self._notifier.keep_alive(time.monotonic())
        self._join_fleet()

    def _stop(self, lanes: Lanes) -> None:
        lanes.stop()
        self._extras.close()

    def _serve_web(self) -> str:
        with _extra("web"):
            from edged.server.web import serving
        return self._extras.enter_context(serving(self._service))

    def _join_fleet(self) -> None:
        """Once the daemon has a part in one. `edged fleet init` may make it a head while it runs."""
        settings = self._service.settings
        if not self._joined and (settings.follow or head_folder(settings.data).exists()):
            from edged.fleet import serving

            self._extras.enter_context(serving(self._service))
            self._joined = True


@contextmanager
def _extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"{error.name} is missing. Install edged with its extra: pip install '.[{name}]'"
        raise BadRequestError(message, reason="extra") from None
