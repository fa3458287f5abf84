"""The socket loop and its workers. Only the loop touches the sockets, and it never waits for the engine."""

import gc
import logging
import os
import signal
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress

import zmq

from edged.api.errors import BusyError
from edged.api.settings import Settings
from edged.core.cores import usable_cores
from edged.engine import Engine
from edged.formats import decoders
from edged.server.notify import Notifier
from edged.server.zmq.answers import Answers, Job
from edged.server.zmq.sockets import Sockets
from edged.service.backlog import Backlog
from edged.service.keys import Keys
from edged.service.log import Relay, log
from edged.service.metrics import Metrics

TICK_SECONDS = 0.05
"""How often the loop looks for expired requests, hoarding connections and a signal to stop."""
LEAST_WORKERS = 2
"""On one core too, so that a slow disk or a long request does not hold up every search."""
RETRY_AFTER_MS = 200
BUSY = {
    "queue_full": "The daemon has too many requests waiting.",
    "timeout": "No worker was free within timeout_ms.",
    "stopping": "The daemon is stopping.",
}


def serve(settings: Settings) -> None:
    """Serves a gallery until SIGTERM or SIGINT."""
    os.umask(0o077)
    logging.basicConfig(handlers=[Relay()])
    logging.captureWarnings(True)
    keys = Keys(settings.data)
    with Engine(settings.data) as engine, closing(Sockets(settings, keys)) as sockets:
        server = Server(engine, settings, keys, sockets)
        with server.metrics.served(settings.metrics):
            server.run()
    log("stopped")


class Server:
    def __init__(self, engine: Engine, settings: Settings, keys: Keys, sockets: Sockets) -> None:
        self.engine = engine
        self.sockets = sockets
        self.backlog: Backlog[Job] = Backlog(settings.queue)
        self.metrics = Metrics(engine, settings, lambda: self.backlog.depth)
        self.answers = Answers(engine, settings, keys, self.metrics, sockets.public_key)
        self.notifier = Notifier()
        count = settings.workers or max(LEAST_WORKERS, usable_cores())
        self.workers = [threading.Thread(target=self._work, name="worker") for _ in range(count)]
        self._warm = threading.Barrier(len(self.workers) + 1)
        self._finished: deque[tuple[Job, bytes]] = deque()
        self._bell, self._clapper = socket.socketpair()
        self._bell.setblocking(False)

    def run(self) -> None:
        self.engine.warm_up()
        decoders.warm_up()
        # Until here, which can take minutes, a signal ends the process at once. The gallery is safe from that.
        stop = threading.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stop.set())
        for worker in self.workers:
            worker.start()
        try:
            self._warm.wait()
            self.sockets.open_network()
            gc.freeze()  # a full collection would otherwise walk numba's heap in the middle of some request
            log("ready", listen=self.sockets.endpoints, workers=len(self.workers), **self.engine.info())
            self.notifier.send("READY=1")
            self._loop(stop)
        finally:
            self.notifier.send("STOPPING=1")
            self._turn_away(self.backlog.close(), "stopping")
            for worker in self.workers:
                while worker.is_alive():
                    worker.join(TICK_SECONDS)
                    self._send_finished()
            self._send_finished()
            self._bell.close()
            self._clapper.close()

    def _loop(self, stop: threading.Event) -> None:
        sockets = self.sockets
        handlers: dict[object, Callable[[], None]] = {
            self._bell.fileno(): self._send_finished,
            sockets.connections.events: sockets.connections.follow_events,
            sockets.gate: lambda: sockets.answer_handshake(self.answers.is_listed),
            sockets.local: lambda: self._accept(sockets.local),
            sockets.network: lambda: self._accept(sockets.network),
        }
        poller = zmq.Poller()
        for source in handlers:
            poller.register(source, zmq.POLLIN)
        next_tick = 0.0
        while not stop.is_set():
            for source, _ in poller.poll(round(1000 * TICK_SECONDS)):
                handlers[source]()
            now = time.monotonic()
            if now >= next_tick:
                next_tick = now + TICK_SECONDS
                self._tick(now)

    def _tick(self, now: float) -> None:
        self.notifier.keep_alive(now)
        self._turn_away(self.backlog.expired(now), "timeout")
        if cut := self.sockets.connections.cut_hoarders():
            self.metrics.cut.inc(cut)
            log("connections_cut", count=cut)

    def _accept(self, router: zmq.Socket[bytes]) -> None:
        origin, frame = self.sockets.receive(router)
        job = Job(origin, len(frame or b""))
        try:
            self.answers.admit(job, frame)
        except Exception as error:
            origin.send(self.answers.refuse(job, error))
            return
        if job.op == "ping":
            origin.send(self.answers.pong(job))
        else:
            self._turn_away(self.backlog.put(job), "queue_full")

    def _turn_away(self, jobs: list[Job], reason: str) -> None:
        for job in jobs:
            job.origin.send(self._busy(job, reason))

    def _busy(self, job: Job, reason: str) -> bytes:
        return self.answers.refuse(job, BusyError(BUSY[reason], reason=reason, retry_after_ms=RETRY_AFTER_MS))

    def _send_finished(self) -> None:
        with suppress(BlockingIOError):
            self._bell.recv(4096)
        while self._finished:
            job, frame = self._finished.popleft()
            job.origin.send(frame)

    def _work(self) -> None:
        try:
            self.engine.warm_up()  # FFT plans and their buffers belong to a thread
        except BaseException:
            self._warm.abort()
            raise
        self._warm.wait()
        while job := self.backlog.take():
            late = time.monotonic() >= job.deadline
            self._finished.append((job, self._busy(job, "timeout") if late else self.answers.work(job)))
            self._clapper.send(b"!")
