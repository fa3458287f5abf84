"""The refusal of a finger that is enrolled under another name, in whatever group."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from edged.api.errors import DuplicateError
from edged.engine.context import RequestContext, belongs
from edged.engine.prints.probes import Probe
from edged.engine.search.holders import Holders
from edged.gallery.record import Record

Duplicates: TypeAlias = Iterable[tuple[Probe, int]]
"""Probes, each with the id of another subject who has its finger."""


@contextmanager
def search_then_lock(
    search: Callable[[], None], context: RequestContext
) -> Iterator[Callable[[Record, Sequence[Probe]], Duplicates]]:
    """Runs a search for duplicates beside other requests, and then holds the gallery's transaction for the block.

    The block gets a recheck, which it must call for each subject before committing their prints. The recheck matches
    only the subjects who gained prints since the search began, so the transaction stays short.
    """
    with context.shared.newcomers.watched() as newcomers:
        search()
        with context.gallery.transaction():
            yield lambda record, probes: _holders(record, context).anybody(probes, newcomers) if newcomers else ()


def duplicates(holders: Holders, probes: Sequence[Probe]) -> Duplicates:
    """Searches the whole gallery. A suspended subject's finger is known by a lower score."""
    if probes:
        yield from holders.anybody(probes)
        yield from holders.suspended(probes)


def require_unique(record: Record, probes: Sequence[Probe], context: RequestContext) -> None:
    refuse_duplicates(duplicates(_holders(record, context), probes), context)


def refuse_duplicates(found: Duplicates, context: RequestContext) -> None:
    """Raises for the first duplicate whose holder is still enrolled."""
    for probe, owner in found:
        if holder := context.gallery.record(owner):
            context.facts.other = holder.id
            if not belongs(holder, context.groups):
                message = "This finger is already enrolled in another group. An operator can see under what name."
                raise DuplicateError(message, print=probe.source)
            message = f"This finger is already enrolled as {holder.name!r}."
            raise DuplicateError(message, subject=holder.name, print=probe.source)


def _holders(record: Record, context: RequestContext) -> Holders:
    return Holders(record, context.gallery, context.gallery.snapshot, context.watch)
