"""The Prometheus metrics. docs/monitoring.md lists them. No label holds a subject or anything a caller chooses."""

import platform
import shutil
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    Metric,
    ProcessCollector,
    disable_created_metrics,
)

from edged import __version__
from edged.api.events import Facts
from edged.api.wire import ERRORS
from edged.engine import STAGES
from edged.gallery import files
from edged.service.call import Call
from edged.service.site import Site
from edged.service.table import OPERATIONS, UNKNOWN_OP

SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
SHARES = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.8, 1)
DECIDED = ("match", "no_match", "denied")
MOST_UNCOUNTED = 32
FILTERS = ("bins", "windows")


class _Answer(NamedTuple):
    facts: Facts
    seconds: float
    stages: Mapping[str, float]
    tightened: bool
    kept: Mapping[str, int] | None


class Load(NamedTuple):
    """The readings of the parts that a request passes through."""

    queue_depth: Callable[[], int]
    followers: Callable[[], int]
    dropped_lines: Callable[[], int]


class _Registry(CollectorRegistry):
    def __init__(self, before_scrape: Callable[[], None]) -> None:
        super().__init__()
        self._before_scrape = before_scrape

    def collect(self) -> Iterable[Metric]:
        self._before_scrape()
        return super().collect()

    def restricted_registry(self, names: Iterable[str]) -> Any:
        self._before_scrape()
        return super().restricted_registry(names)


class Metrics:
    """A site's metrics. Answers are counted in batches and before each scrape, which lengthens no request."""

    def __init__(self, site: Site, load: Load) -> None:
        gallery, journal, settings = site.gallery, site.journal, site.settings
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = _Registry(self._catch_up)
        self._uncounted: deque[_Answer] = deque()
        self._counting = threading.Lock()
        ProcessCollector(namespace="edged", registry=registry)
        self.requests = Counter("edged_requests", "Requests answered.", ["op", "outcome"], registry=registry)
        self.refused_keys = Counter("edged_refused_keys", "Uses of a key that is not listed.", registry=registry)
        self.cut = Counter("edged_cut_connections", "Connections closed for holding too much.", registry=registry)
        self.tightened = Counter("edged_tightened_decisions", "Decisions at a raised threshold.", registry=registry)

        def histogram(name: str, meaning: str, labels: list[str], buckets: tuple[float, ...]) -> Histogram:
            return Histogram(f"edged_{name}", meaning, labels, buckets=buckets, registry=registry)

        self.latency = histogram("request_duration_seconds", "From a request's arrival to its reply.", ["op"], SECONDS)
        self.stages = histogram("stage_duration_seconds", "A request's time in one stage.", ["stage"], SECONDS)
        self.quality = histogram("print_quality", "Quality of accepted prints.", [], tuple(range(10, 101, 10)))
        self.penetration = histogram("penetration_ratio", "Share of the gallery left by a filter.", ["stage"], SHARES)

        def gauge(name: str, meaning: str, read: Callable[[], float]) -> None:
            Gauge(f"edged_{name}", meaning, registry=registry).set_function(read)

        def tightened_keys() -> int:
            listed = site.keys.devices().items()
            return sum(site.miss_budgets.strictness(device.principal(identity)) < 1 for identity, device in listed)

        gauge("queue_depth", "Requests waiting for a worker, in the fullest lane.", load.queue_depth)
        gauge("followers", "Clients that wait for an event.", load.followers)
        gauge("dead_threads", "Threads that have died and not yet recovered.", lambda: len(site.supervisor.dead()))
        gauge("thread_deaths", "Deaths of threads since the start.", lambda: site.supervisor.deaths)
        gauge("queue_capacity", "The most requests that can wait in a lane.", lambda: settings.queue)
        gauge("gallery_subjects", "Enrolled subjects.", lambda: gallery.snapshot.subjects)
        gauge("gallery_prints", "Enrolled prints.", lambda: gallery.snapshot.prints)
        gauge("gallery_unerased_prints", "Removed prints whose bytes are still on disk.", lambda: gallery.unerased)
        gauge(
            "gallery_quarantined_records",
            "Damaged records that are set aside.",
            lambda: len(gallery.damaged) + gallery.faulty,
        )
        gauge("gallery_mended_files", "Damaged files mended since the start.", lambda: gallery.mended)
        gauge("gallery_reindexing", "1 while the gallery is being indexed again.", lambda: gallery.reindexing)
        gauge("journal_failing", "1 while the journal cannot be written.", lambda: journal.failure is not None)
        gauge("journal_lost_events", "Events given up since the start, for want of room.", lambda: journal.lost)
        gauge("duress_presses", "Presses of a duress finger since the start.", lambda: journal.duress_presses)
        gauge("set_aside_files", "Damaged files that wait for an operator.", lambda: len(files.losses(settings.data)))
        gauge("clock_jumped", "1 while the clock is in doubt.", lambda: site.clock.read().jump is not None)
        gauge("log_dropped_lines", "Log lines given up since the start, as nobody read them.", load.dropped_lines)
        gauge("tightened_keys", "Keys whose misses have raised their threshold.", tightened_keys)
        gauge("disk_free_bytes", "Free space under the gallery.", lambda: shutil.disk_usage(settings.data).free)
        model = gallery.snapshot.basis.model.name
        build = {"version": __version__, "model": model, "python": platform.python_version()}
        Info("edged_build", "What is running.", registry=registry).info(build)
        self._start_at_zero()

    def _start_at_zero(self) -> None:
        """Makes every series. Prometheus sees no increase in one that first appears at 1, which an alert needs."""
        for op in (*OPERATIONS, UNKNOWN_OP):
            decides = op in OPERATIONS and OPERATIONS[op].decides
            self.latency.labels(op)
            for outcome in (*(DECIDED if decides else ("ok",)), *ERRORS):
                self.requests.labels(op, outcome)
        for stage in ("queue", *STAGES):
            self.stages.labels(stage)
        for stage in FILTERS:
            self.penetration.labels(stage)

    def answered(self, call: Call, reply: Mapping[str, Any]) -> None:
        seconds = time.monotonic() - call.arrived
        self._uncounted.append(_Answer(call.facts, seconds, call.watch.seconds, call.strictness < 1, reply.get("kept")))
        if len(self._uncounted) > MOST_UNCOUNTED:
            self._catch_up()

    def _catch_up(self) -> None:
        with self._counting:
            for _ in range(len(self._uncounted)):
                self._count(*self._uncounted.popleft())

    def _count(
        self, facts: Facts, seconds: float, stages: Mapping[str, float], tightened: bool, kept: Mapping[str, int] | None
    ) -> None:
        self.requests.labels(facts.op, facts.outcome).inc()
        self.latency.labels(facts.op).observe(seconds)
        for stage, spent in stages.items():
            self.stages.labels(stage).observe(spent)
        if facts.quality is not None:
            self.quality.observe(facts.quality)
        if tightened:
            self.tightened.inc()
        if kept and kept["gallery"]:
            for stage in FILTERS:
                self.penetration.labels(stage).observe(kept[stage] / kept["gallery"])
