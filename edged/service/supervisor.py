"""Starts every long-lived thread, restarts or reports one that dies, and stops them in order."""

import logging
import math
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum, auto

RESTART_SECONDS = 1.0
"""The pause before a thread that has died begins again."""
RECOVERY_SECONDS = 5.0
"""How long a restarted thread must last before it counts as alive, so that one which keeps dying stays dead."""

log = logging.getLogger("edged.threads")


class Stage(IntEnum):
    """The order in which threads are stopped. Each stage may need the later ones in order to finish."""

    LANES = auto()
    NETWORK = auto()
    SOCKETS = auto()
    UPKEEP = auto()
    LOG = auto()


@dataclass(eq=False)
class Job:
    """What one thread does."""

    name: str
    stage: Stage
    run: Callable[[threading.Event], object]
    """The thread's work, which returns once the event is set."""
    wake: Callable[[], object] = lambda: None
    """Interrupts a `run` that waits for something other than that event."""
    essential: bool = True
    """Whether the daemon should be restarted if the thread stays dead."""
    restarts: bool = True
    """Whether `run` is called again after it ends. Otherwise it may return when its work is done."""
    patience: float | None = None
    """The most seconds that a stop waits for the thread."""
    _stopping: threading.Event = field(init=False, default_factory=threading.Event)
    _thread: threading.Thread = field(init=False)
    _dead_until: float = field(init=False, default=0.0)

    @property
    def is_dead(self) -> bool:
        return time.monotonic() < self._dead_until and not self._stopping.is_set()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def start(self, on_death: Callable[[], None]) -> None:
        self._thread = threading.Thread(target=self._live, args=[on_death], name=f"edged-{self.name}", daemon=True)
        self._thread.start()

    def ask_to_stop(self) -> None:
        if not self._stopping.is_set():
            self._stopping.set()
            self.wake()

    def stop(self) -> None:
        self.ask_to_stop()
        self._thread.join(self.patience)

    def _live(self, on_death: Callable[[], None]) -> None:
        while cause := self._run_once():
            was_dead, self._dead_until = self.is_dead, math.inf
            on_death()
            if not was_dead:
                log.error("The thread %s died%s: %s", self.name, ", and begins again" * self.restarts, cause)
            if not self.restarts or self._stopping.wait(RESTART_SECONDS):
                return
            self._dead_until = time.monotonic() + RECOVERY_SECONDS

    def _run_once(self) -> str | None:
        """Returns the cause of a death. An exception's text may quote a template, so only its type is told."""
        try:
            self.run(self._stopping)
        except BaseException as error:
            return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}"
        return "it ended early" if self.restarts and not self._stopping.is_set() else None


class Supervisor:
    """The long-lived threads of a daemon or of an `Engine`."""

    def __init__(self) -> None:
        self.deaths = 0
        self._jobs: list[Job] = []
        self._lock = threading.Lock()

    def start(self, job: Job) -> Job:
        with self._lock:
            job.start(self._count_death)
            self._jobs = [*(each for each in self._jobs if each.is_running or each.is_dead), job]
        return job

    def repeat(self, name: str, chores: Mapping[Callable[[], object], float]) -> Job:
        """Starts a thread that does each chore at its interval in seconds. One that fails starves no other."""
        due = {chore: time.monotonic() + seconds for chore, seconds in chores.items()}

        def run(stopping: threading.Event) -> None:
            while True:
                chore = min(due, key=due.__getitem__)
                if stopping.wait(due[chore] - time.monotonic()):
                    return
                try:
                    chore()
                finally:
                    due[chore] = time.monotonic() + chores[chore]

        return self.start(Job(name, Stage.UPKEEP, run))

    def dead(self) -> list[Job]:
        return [job for job in self._jobs if job.is_dead]

    @property
    def is_healthy(self) -> bool:
        """Whether every essential thread is alive."""
        return not any(job.essential for job in self.dead())

    def stop(self, through: Stage = Stage.LOG) -> None:
        """Stops the threads of each stage up to this one, and waits for them before it goes on to the next."""
        for stage in Stage:
            jobs = [job for job in self._jobs if job.stage == stage <= through]
            for job in jobs:
                job.ask_to_stop()
            for job in jobs:
                job.stop()

    def _count_death(self) -> None:
        with self._lock:
            self.deaths += 1
