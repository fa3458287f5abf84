"""Somebody whom a file would bring back after they were removed here."""

from collections.abc import Iterable
from functools import reduce

from edged.api.errors import ExistsError
from edged.engine.context import RequestContext, belongs
from edged.gallery import files
from edged.gallery.history import History, name_hash, print_hash
from edged.gallery.record import Record


def refuse_removed_name(name: str, context: RequestContext) -> None:
    """Raises if the name was given up here. While the record of removals is in doubt, any name may be a leaver's."""
    if fate := fate_of(name, context):
        raise ExistsError(
            f"{fate}, so a file cannot bring that name back. If that is meant, enrol them by hand.", reason="removed"
        )
    if any(path.name.startswith("withdrawals") for path in files.losses(context.gallery.folder)):
        message = f"The record of removals was damaged, so {name!r} may be a leaver. `edged check` says what to do."
        raise ExistsError(message, reason="removed")


def fate_of(name: str, context: RequestContext) -> str | None:
    """The start of a sentence on what became of whoever gave up a name, if anybody did."""
    subjects = context.gallery.withdrawals.who_gave_up([name_hash(name)])
    for subject in subjects:
        if (record := successor(subject, context)) and belongs(record, context.groups):
            return f"{name!r} is now {record.name!r} here"
    return f"{name!r} was removed here" if subjects else None


def successor(subject: int, context: RequestContext) -> Record | None:
    """The subject with this id, or whoever they were merged into."""
    seen = set()
    following: int | None = subject
    while following is not None and following not in seen:
        if record := context.gallery.record(following):
            return record
        seen.add(following)
        following = context.gallery.withdrawals.of_id(following).into
    return None


def former_history(name: str, digests: Iterable[str], context: RequestContext, subject: int = 0) -> History | None:
    """The joined history of the removed subjects who had this name, one of these prints or this id, or None."""
    withdrawals = context.gallery.withdrawals
    subjects = {subject, *withdrawals.who_gave_up([name_hash(name), *map(print_hash, digests)])} - {0}
    subjects |= {into for each in subjects if (into := withdrawals.of_id(each).into)}
    histories = [withdrawals.of_id(each) for each in subjects if not context.gallery.record(each)]
    former = [own for own in histories if own.gone or own.given_up]
    return reduce(History.joined, former) if former else None
