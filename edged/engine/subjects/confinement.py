"""What a key that is confined to groups may change. Every commit of its requests passes this one rule."""

from dataclasses import replace

from edged.api.errors import ForbiddenError
from edged.engine.search.holders import Holders, as_probes, enrolled_probes
from edged.engine.stopwatch import Stopwatch
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.gallery.record import Record

_ONLY_OUT = "It can only take them out of its own groups."


def covers(groups: frozenset[str] | None, record: Record) -> bool:
    return groups is None or (bool(record.groups) and groups.issuperset(record.groups))


def not_covered(record: Record) -> ForbiddenError:
    message = f"{record.name!r} is also in a group that this key does not cover. {_ONLY_OUT}"
    return ForbiddenError(message, reason="group")


def require_covered(change: Change, groups: frozenset[str], gallery: Gallery, watch: Stopwatch) -> None:
    """Raises if the change could alter a decision outside the groups. Call it in a transaction."""
    after: dict[int, Record | None] = {record.id: record for record in change.records}
    for subject, new in (after | dict.fromkeys(change.gone)).items():
        old = gallery.record(subject)
        if old and new and _only_leaves_groups(old, new) and not (change.prints or change.removed):
            continue
        if old and not covers(groups, old):
            raise not_covered(old)
        # A merge changes whom a record is distinct from, so the old record may reach further than the new.
        for suspended in {each.distinct: each for each in (old, new) if each and each.suspended}.values():
            _require_fingers_covered(suspended, change, groups, gallery, watch)


def _only_leaves_groups(old: Record, new: Record) -> bool:
    return set(new.groups) < set(old.groups) and replace(new, groups=old.groups, changed_at=old.changed_at) == old


def _require_fingers_covered(
    record: Record, change: Change, groups: frozenset[str], gallery: Gallery, watch: Stopwatch
) -> None:
    """Raises if another record outside the groups has a finger of the subject: a suspension follows the finger."""
    snapshot = gallery.snapshot
    added = as_probes(change.prints, change.columns, snapshot.basis) if change.columns else []
    for _, owner in Holders(record, gallery, snapshot, watch).anybody([*enrolled_probes(gallery, record.id), *added]):
        if (holder := gallery.record(owner)) and not covers(groups, holder):
            message = f"A finger of {record.name!r} is also enrolled outside this key's groups, and a suspension"
            raise ForbiddenError(f"{message} follows the finger. {_ONLY_OUT}", reason="group")
