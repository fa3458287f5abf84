"""The chores that a site does by itself, and the threads that do them."""

import threading
from contextlib import suppress
from dataclasses import replace
from itertools import count

from edged.api.errors import EdgedError
from edged.api.events import Facts
from edged.engine.context import RequestContext
from edged.engine.subjects.editing import erase_due
from edged.service.journal import queries
from edged.service.journal.changes import ChangeCopier
from edged.service.journal.journal import SYNC_SECONDS
from edged.service.principal import DAEMON
from edged.service.reporting.recorder import Recorder
from edged.service.site import Site
from edged.service.supervisor import Job, Stage

TIDY_SECONDS = 1.0
PRUNE_SECONDS = 10.0
OUTSIDER_SECONDS = 0.5


class Upkeep:
    """A site's chores. Those that can take long have a thread each, so that none holds up the journal's sync."""

    def __init__(self, site: Site, recorder: Recorder) -> None:
        self._site = site
        self._recorder = recorder
        self._changes = ChangeCopier(site.gallery, site.journal)
        site.gallery.withdrawals.take_in(self._departures)
        self._watch_clock()
        self._erase_due()

    def start(self) -> None:
        site, supervisor = self._site, self._site.supervisor
        supervisor.repeat("journal", {site.journal.tidy: SYNC_SECONDS, site.miss_budgets.save: TIDY_SECONDS})
        supervisor.repeat("keeper", {self.tidy: TIDY_SECONDS})
        supervisor.start(Job("pruner", Stage.UPKEEP, self._keep_pruning, essential=False))
        supervisor.repeat("eraser", {site.gallery.tidy: TIDY_SECONDS})
        if (gallery := site.gallery).reindexing:
            # It stops with the lanes, since a worker that installs a classifier waits for it.
            index = Job("indexer", Stage.LANES, lambda _: gallery.follow_shipped(), gallery.stop_indexing)
            supervisor.start(replace(index, essential=False, restarts=False))

    def finish(self) -> None:
        """Saves what the stopped threads would have saved next."""
        self._site.outsiders.name_waiting()
        self._site.miss_budgets.save()
        self._changes.settle()

    def tidy(self) -> None:
        site = self._site
        site.shared.recent_presses.forget_old()
        site.loans.forget_old()
        self._watch_clock()
        self._erase_due()
        self._changes.settle()

    def prune(self, stopping: threading.Event) -> None:
        self._site.journal.prune(self._site.clock.read().certain, stopping)

    def _keep_pruning(self, stopping: threading.Event) -> None:
        """Between prunings the same thread names outsiders, which may wait too."""
        for turn in count(1):
            if stopping.wait(OUTSIDER_SECONDS):
                return
            self._site.outsiders.name_waiting()
            if turn % round(PRUNE_SECONDS / OUTSIDER_SECONDS) == 0:
                self.prune(stopping)

    def _departures(self) -> dict[int, int | None]:
        with self._site.journal.reading() as database:
            gone = queries.departures(database)
        return {subject: into for subject, into in gone.items() if not self._site.gallery.record(subject)}

    def _watch_clock(self) -> None:
        if timeline := self._site.clock.tick():
            self._recorder.clock_changed(timeline)

    def _erase_due(self) -> None:
        """Erases those whose date has come. While that fails, as on a full disk, they are denied as expired."""
        with suppress(EdgedError):
            erase_due(RequestContext(self._site.shared, Facts("remove", DAEMON)))
