"""The Prometheus metrics. docs/monitoring.md lists them. No label holds a subject or anything a caller chooses."""

import platform
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    ProcessCollector,
    disable_created_metrics,
    start_http_server,
)

from edged import __version__
from edged.api.errors import BadRequestError
from edged.api.requests import REQUESTS
from edged.api.settings import Settings
from edged.api.wire import ERRORS, Reply
from edged.engine import STAGES, Engine

SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
SHARES = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.8, 1)
UNKNOWN_OP = "unknown"
DECISIONS = ("identify", "verify")
FILTERS = ("bins", "windows")


class Metrics:
    def __init__(self, engine: Engine, settings: Settings, queue_depth: Callable[[], float]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(namespace="edged", registry=registry)
        self.requests = Counter("edged_requests", "Requests answered.", ["op", "outcome"], registry=registry)
        self.refused_keys = Counter("edged_refused_keys", "Uses of a key that is not listed.", registry=registry)
        self.cut = Counter("edged_cut_connections", "Connections closed for holding too much.", registry=registry)

        def histogram(name: str, meaning: str, labels: list[str], buckets: tuple[float, ...]) -> Histogram:
            return Histogram(f"edged_{name}", meaning, labels, buckets=buckets, registry=registry)

        self.latency = histogram("request_duration_seconds", "From a request's arrival to its reply.", ["op"], SECONDS)
        self.stages = histogram("stage_duration_seconds", "A request's time in one stage.", ["stage"], SECONDS)
        self.quality = histogram("print_quality", "Quality of accepted prints.", [], tuple(range(10, 101, 10)))
        self.penetration = histogram("penetration_ratio", "Share of the gallery left by a filter.", ["stage"], SHARES)

        def gauge(name: str, meaning: str, read: Callable[[], float]) -> None:
            Gauge(f"edged_{name}", meaning, registry=registry).set_function(read)

        gauge("queue_depth", "Requests waiting for a worker.", queue_depth)
        gauge("queue_capacity", "The most requests that can wait.", lambda: settings.queue)
        gauge("gallery_subjects", "Enrolled subjects.", lambda: engine.info()["subjects"])
        gauge("gallery_prints", "Enrolled prints.", lambda: engine.info()["prints"])
        gauge("gallery_unerased_prints", "Removed prints whose bytes are still on disk.", lambda: engine.unerased)
        gauge("disk_free_bytes", "Free space under the gallery.", lambda: shutil.disk_usage(settings.data).free)
        build = {"version": __version__, "model": engine.info()["model"], "python": platform.python_version()}
        Info("edged_build", "What is running.", registry=registry).info(build)
        self._start_at_zero()

    def _start_at_zero(self) -> None:
        """Prometheus sees no increase in a series that first appears at 1, and an alert would miss that event."""
        for op in (*REQUESTS, UNKNOWN_OP):
            self.latency.labels(op)
            for outcome in (*(("match", "no_match") if op in DECISIONS else ("ok",)), *ERRORS):
                self.requests.labels(op, outcome)
        for stage in ("queue", *STAGES):
            self.stages.labels(stage)
        for stage in FILTERS:
            self.penetration.labels(stage)

    def answered(self, op: str, outcome: str, seconds: float) -> None:
        self.requests.labels(op, outcome).inc()
        self.latency.labels(op).observe(seconds)

    def worked(self, op: str, reply: Reply, timings: dict[str, float]) -> None:
        for stage, seconds in timings.items():
            self.stages.labels(stage).observe(seconds)
        if op in DECISIONS:
            for quality in reply.get("quality", ()):
                self.quality.observe(quality)
        if op in ("enroll", "store"):
            for stored in reply.get("prints", ()):
                self.quality.observe(stored["quality"])
        if (kept := reply.get("kept")) and kept["gallery"]:
            for stage in FILTERS:
                self.penetration.labels(stage).observe(kept[stage] / kept["gallery"])

    @contextmanager
    def served(self, address: str) -> Iterator[None]:
        if address == "off":
            yield
            return
        host, _, port = address.rpartition(":")
        try:
            server, _ = start_http_server(int(port), host.strip("[]"), self.registry)
        except OSError as error:
            message = f"Cannot serve metrics on {address}: {error.strerror}. Give --metrics another address, or off."
            raise BadRequestError(message, reason="settings") from None
        with server:
            try:
                yield
            finally:
                server.shutdown()
