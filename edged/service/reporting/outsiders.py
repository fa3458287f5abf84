"""Names in the journal whoever has tried a door of groups that they are not in. No request waits for it."""

from collections import deque
from contextlib import suppress

from edged.api.errors import EdgedError
from edged.api.events import Event
from edged.engine.context import RequestContext
from edged.engine.prints.probes import Probe
from edged.engine.prints.residue import RecentPress
from edged.engine.search.comparison import Comparison
from edged.engine.search.duress import is_duress
from edged.engine.search.holders import DUPLICATE_RATE, Holders, at_any_position
from edged.engine.shared import Shared
from edged.engine.stopwatch import Stopwatch
from edged.engine.subjects.fields import BLANK
from edged.gallery.record import Record
from edged.matching.decision import threshold
from edged.service.journal import Journal, Kind

MOST_WAITING = 32
"""Most misses that wait for their search. Beyond that the oldest stays anonymous."""


class Outsiders:
    def __init__(self, shared: Shared, journal: Journal) -> None:
        self._shared = shared
        self._journal = journal
        self._waiting: deque[tuple[Event, list[Probe], list[RecentPress], frozenset[str]]] = deque(maxlen=MOST_WAITING)

    def note(self, context: RequestContext) -> None:
        if context.outsider:
            probes, groups = context.outsider
            event = Event("outsider", context.facts.device, "denied", reason="other_group", time=context.clock.now())
            self._waiting.append((event, probes, context.presses, groups))

    def name_waiting(self) -> None:
        """Searches the whole gallery for each miss, as strictly as for a duplicate. One thread at a time calls it."""
        gallery = self._shared.gallery
        for _ in range(len(self._waiting)):
            event, probes, presses, groups = self._waiting.popleft()
            gallery.give_way()
            with suppress(EdgedError):
                owners = (owner for _, owner in Holders(BLANK, gallery, gallery.snapshot, Stopwatch()).anybody(probes))
                if (record := gallery.record(next(owners, 0))) and groups.isdisjoint(record.groups):
                    event.subject, event.duress = record.id, self._is_duress(record, probes) or None
                    self._shared.recent_presses.attribute(presses, record.id)
                    self._journal.record(Kind.DECISION, event)

    def _is_duress(self, record: Record, probes: list[Probe]) -> bool:
        gallery = self._shared.gallery
        comparison = Comparison(gallery, gallery.snapshot, list(map(at_any_position, probes)), Stopwatch())
        return is_duress(record, None, comparison, threshold(DUPLICATE_RATE, len(probes)))
