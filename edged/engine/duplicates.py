"""The refusal of a finger that is enrolled under another name, in whatever group."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from edged.api.errors import DuplicateError
from edged.engine.holders import Holders
from edged.engine.probes import Probe
from edged.engine.work import Work, belongs
from edged.gallery.person import Person


def duplicates(
    holders: Holders, probes: Sequence[Probe], among: Sequence[int] | None = None
) -> Iterator[tuple[Probe, int]]:
    """Each probe with whoever else has its finger. A suspended subject's is known by less likeness."""
    yield from holders.anybody(probes, among)
    if among is None:
        yield from holders.suspended(probes)


def refuse_duplicates(person: Person, probes: Sequence[Probe], work: Work, among: Sequence[int] | None = None) -> None:
    for probe, owner in duplicates(Holders(person, work.gallery, work.gallery.snapshot, work.watch), probes, among):
        if holder := work.gallery.person(owner):
            work.facts.other = holder.id
            if not belongs(holder, work.groups):
                message = "This finger is already enrolled in another group. An operator can see under what name."
                raise DuplicateError(message, print=probe.source)
            message = f"This finger is already enrolled as {holder.name!r}."
            raise DuplicateError(message, subject=holder.name, print=probe.source)


@contextmanager
def turn_to_add(
    person: Person, probes: Sequence[Probe], work: Work, allow_duplicate: bool
) -> Iterator[Callable[[], None]]:
    """Searches for duplicates beside other requests, and then holds the gallery's turn to change.

    Call what it gives before committing. That checks the subjects who were enrolled during the search.
    """

    def recheck() -> None:
        if newcomers and not allow_duplicate:
            refuse_duplicates(person, probes, work, newcomers)

    with work.shared.newcomers.watched() as newcomers:
        if not allow_duplicate:
            refuse_duplicates(person, probes, work)
        with work.gallery.transaction():
            yield recheck
