"""A suspension follows the finger: no second record, in whatever group, gets round it."""

from collections.abc import Iterable, Sequence

from edged.engine.prints.probes import Probe
from edged.engine.search.holders import Holders, enrolled_probes
from edged.engine.stopwatch import Stopwatch
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.gallery.record import Record

MOST_CLEARED = 50_000
"""Most records that are remembered to share no finger with a suspended one, at about 150 bytes each."""


class Suspensions:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._cleared: set[tuple[int, int]] = set()
        """Each cleared record's id and sequence.

        The set is replaced, not emptied, so a running search adds nothing stale.
        """
        gallery.listeners.append(self._note)

    def behind(self, record: Record, probes: Sequence[Probe], watch: Stopwatch) -> Record | None:
        """The suspended subject whose finger the probes are, or who shares a finger with the person that they matched.

        The second covers a press that is chosen to match only the second record.
        """
        gallery, cleared, version = self._gallery, self._cleared, (record.id, record.sequence)
        holders = Holders(record, gallery, gallery.snapshot, watch)
        if not holders.snapshot.suspended.prints:
            return None

        def first(found: Iterable[tuple[Probe, int]]) -> Record | None:
            """The first holder who is not settled to be somebody else.

            After a merge, only one of two records may say so.
            """
            others = (gallery.record(owner) for _, owner in found)
            return next((other for other in others if other and record.id not in other.distinct), None)

        found = first(holders.suspended(probes))
        if not found and version not in cleared:
            found = first(holders.suspended(enrolled_probes(gallery, record.id), surely=True))
            if not found:
                if len(cleared) >= MOST_CLEARED:
                    cleared.clear()
                cleared.add(version)
        return found

    def _note(self, sequence: int, change: Change) -> None:
        if any(record.suspended for record in change.records):
            self._cleared = set()
