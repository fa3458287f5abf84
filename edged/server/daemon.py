"""`edged serve`: one service, the transports that the settings ask for, and the process around them."""

import gc
import logging
import os
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from edged.api.errors import BadRequestError, EdgedError
from edged.api.fleet import head_folder
from edged.api.settings import Settings
from edged.core.memory import frugally
from edged.core.pausing import pause
from edged.engine.compiling import compiled_apart
from edged.formats.images import decoders
from edged.server.metrics import serving_metrics
from edged.server.notify import Notifier
from edged.server.zmq.sockets import Sockets
from edged.server.zmq.transport import Transport
from edged.service.principal import LOCAL
from edged.service.reporting.log import Log
from edged.service.scheduling.lanes import Lanes
from edged.service.service import Service
from edged.service.supervisor import Job, Stage, Supervisor

LOOK_SECONDS = 0.1
"""How often the main thread looks at the others, and for a signal to stop."""


def serve(settings: Settings) -> None:
    """Serves a gallery until SIGTERM or SIGINT."""
    os.umask(0o077)
    supervisor = Supervisor()
    log = Log(supervisor)
    logging.basicConfig(handlers=[log])
    logging.getLogger("edged").setLevel(logging.INFO)
    logging.captureWarnings(True)
    # Log rotation and a closed terminal send it, and neither is a reason to shut the doors.
    signal.signal(
        signal.SIGHUP, lambda *_: log("hangup", message="SIGHUP is ignored. Restart edged to change a setting.")
    )
    try:
        with compiled_apart(), frugally():
            service = Service(settings, supervisor=supervisor)
        with service, closing(Sockets(settings, service.keys)) as sockets:
            service.public_key = sockets.public_key
            with serving_metrics(service):
                Daemon(service, sockets, log).run()
        log("stopped")
    finally:
        supervisor.stop()


class Daemon:
    """The main thread's work: it starts the transports, tells systemd while all is well, and stops them."""

    def __init__(self, service: Service, sockets: Sockets, log: Log) -> None:
        self._service = service
        self._sockets = sockets
        self._log = log
        self._notifier = Notifier()
        self._extras = ExitStack()
        self._joined = False

    def run(self) -> None:
        service = self._service
        decoders.warm_up()
        with compiled_apart():
            service.warm_up()
        # Until here, which can take minutes, a signal ends the process at once. The gallery is safe from that.
        signals: list[int] = []
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda received, _: signals.append(received))
        lanes = service.start(self._log)
        with closing(Transport(service, lanes, self._sockets, self._log)) as transport, self._extras:
            try:
                loop = self._open(lanes, transport)
                while not signals:
                    if loop.is_dead:
                        raise EdgedError("The thread that owns the sockets has died, which is a bug.")
                    self._feed_watchdog(lanes, transport)
                    self._join_fleet()
                    pause(LOOK_SECONDS)
            finally:
                self._notifier.send("STOPPING=1")
                service.supervisor.stop(Stage.UPKEEP)

    def _open(self, lanes: Lanes, transport: Transport) -> Job:
        service = self._service
        self._join_fleet()
        web = {"http": self._serve_web()} if service.settings.http else {}
        self._sockets.open_network()
        gc.freeze()  # a full collection would otherwise walk numba's heap in the middle of some request
        # A death may leave a socket in the middle of a message, so only a new process can begin again.
        loop = service.supervisor.start(Job("sockets", Stage.SOCKETS, transport.run, restarts=False))
        info = service.call(LOCAL, {"op": "info"}).result()
        self._log("ready", listen=self._sockets.endpoints, workers=lanes.sizes["decision"], **web, **info)
        self._notifier.send("READY=1")
        return loop

    def _feed_watchdog(self, lanes: Lanes, transport: Transport) -> None:
        now, period = time.monotonic(), self._notifier.period
        if self._service.supervisor.is_healthy and lanes.answering(period) and now - transport.ticked < period:
            self._notifier.keep_alive(now)

    def _serve_web(self) -> str:
        with _extra("web"):
            from edged.server.web import serving
        return self._extras.enter_context(serving(self._service))

    def _join_fleet(self) -> None:
        """Joins the fleet once the daemon has a part in one. `edged fleet init` may give it one while it runs."""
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
