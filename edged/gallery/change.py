"""What one commit does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from edged.gallery.record import Record
from edged.gallery.stored_print import StoredPrint
from edged.index.columns import Columns


@dataclass(frozen=True)
class Change:
    records: Sequence[Record] = ()
    """Created or replaced."""
    gone: Sequence[int] = ()
    """People who are removed, with all their prints."""
    prints: Sequence[StoredPrint] = ()
    columns: Columns | None = None
    """A row for each of `prints`, under the snapshot's basis. The gallery fills in ids and owners."""
    removed: Sequence[int] = ()
    """The ids of prints."""
    events: Sequence[dict[str, Any]] = ()
    """Kept for the journal until `forget_changes`. They are not erased with a person, so they hold no names."""
    merged_into: int | None = None
    """Whom those who are `gone` go on as."""
    from_file: bool = False
    """A sheet or another gallery asked for it."""
    copied: bool = False
    """The people come from a fleet's head, without their histories."""
    mends: bool = False
    """A repair makes it, and names every damaged print that it replaces."""
    marks: Mapping[str, bytes] = field(default_factory=dict)
    """A few small values that must change in step with the gallery, such as a follower's place."""

    @classmethod
    def joined(cls, changes: Sequence["Change"]) -> "Change":
        """Of plain changes to different people."""
        columns = [change.columns for change in changes if change.columns]
        return cls(
            records=[record for change in changes for record in change.records],
            gone=[subject for change in changes for subject in change.gone],
            prints=[stored for change in changes for stored in change.prints],
            columns=Columns.joined(columns) if columns else None,
            removed=[print_id for change in changes for print_id in change.removed],
            events=[event for change in changes for event in change.events],
        )
