"""A gallery's files, in the hands of the process that owns them."""

import logging
import resource
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from edged.api.durable import publish
from edged.core.pool import Pool
from edged.gallery import files, locks
from edged.gallery.quarantine import Quarantine
from edged.gallery.reserve import Reserve
from edged.gallery.root import Root
from edged.gallery.sealing import Seal
from edged.gallery.segment import Segment, by_segment
from edged.gallery.stored import Stored, unpacked
from edged.gallery.tables import SERIAL_BITS, Contents, Events, Header
from edged.gallery.witness import Witness

SEGMENT_PRINTS = 4096
"""About 40 MB: what erasing a print rewrites, and what is held in reserve for it."""
SEGMENT_BYTES = 2**26
"""Large prints fill a segment before their number does."""
OVERFILL = 1.25
"""How far a segment may grow for the people whom it has already. Moving a card elsewhere costs a rewrite."""
WALKED_SEGMENTS = 16
"""Walking a file's pages takes 30 ms. A gallery of more is walked as it opens only if its last owner crashed."""
REMEMBERED_BYTES = 2**24
"""A gallery whose files are no larger keeps in memory the prints that it has read: about 2,000 live scans."""
READERS = 8
"""Threads that wait for the disk side by side while the page cache is cold. They would slow a fetch from memory."""

_readers = Pool(READERS, "edged-reader")
log = logging.getLogger("edged.gallery")


class Store:
    """Any thread may fetch. The caller lets one thread at a time do anything else."""

    def __init__(self, folder: Path, root: Root, *, crashed: bool = False) -> None:
        self.folder = folder
        self.root = root
        self.segments: list[Segment] = []
        self.unerased: frozenset[int] = frozenset()
        """Prints and cards that are removed and still on disk."""
        self.forgotten = 0
        """The changes up to this one need not be kept."""
        self.quarantine = Quarantine(folder)
        self.reserve = Reserve(folder, lambda: max((segment.size for segment in self.segments), default=0))
        self._cold = True
        self._written: Segment | None = None
        self._remembered: dict[int, Stored] = {}
        """Replaced, not emptied, so that a fetch under way adds nothing to the new one."""
        self._seal = Seal(root.keyring.secret)
        self._witness = Witness(folder, self._seal)
        _allow_many_files()
        try:
            with files.storage_errors(folder):
                self._open(wary=crashed or root.segments <= WALKED_SEGMENTS)
        except BaseException:
            self.close()
            raise
        latest = max((segment.header for segment in self.segments), key=lambda header: header.sequence, default=None)
        self.sequence = max(root.sequence, latest.sequence if latest else 0)
        self.marks = dict(latest.marks if latest else {})

    def close(self) -> None:
        self._remembered = {}
        self._witness.sync()
        for segment in self.segments:
            segment.close()

    def fetch(self, ids: Iterable[int]) -> dict[int, Stored]:
        """Those of the prints that have not been erased. One that is damaged is quarantined instead."""
        if len(self.segments) != 1 or self.segments[0].size > REMEMBERED_BYTES:
            self._remembered = {}
            return self._read(ids)
        remembered, wanted = self._remembered, list(ids)
        if missing := [print_id for print_id in wanted if print_id not in remembered]:
            remembered |= self._read(missing)
        return {print_id: remembered[print_id] for print_id in wanted if print_id in remembered}

    def _read(self, ids: Iterable[int]) -> dict[int, Stored]:
        found: dict[int, Stored] = {}
        wanted = {number: some for number, some in by_segment(ids).items() if 0 <= number < len(self.segments)}
        faults = _disk_faults()
        touching = {
            number: _readers.offered(partial(self.segments[number].touch, wanted[number][:READERS]))
            for number in (list(wanted)[1:] if self._cold else ())
        }
        for number, some in wanted.items():
            if number in touching:
                touching[number].take()
            found |= self._fetch(self.segments[number], some)
        self._cold = _disk_faults() > faults
        return found

    def rest(self) -> None:
        """Once the gallery is open, and before any other thread uses it."""
        for segment in self.segments:
            segment.rest()

    def changes(self, after: int) -> list[tuple[int, Events]]:
        recent = (segment for segment in self.segments if segment.header.sequence > after)
        return sorted(change for segment in recent for change in segment.changes().items() if change[0] > after)

    def candidates(self, home: int | None, prints: int, people: int, model: str, stamp: str) -> Iterator[Segment]:
        """The segments that could take a change, best first. The last is a new one."""

        def has_room(segment: Segment, share: float) -> bool:
            header = segment.header
            fits = header.cards + people <= 2 * share * SEGMENT_PRINTS and segment.size < share * SEGMENT_BYTES
            takes_prints = header.prints + prints <= share * SEGMENT_PRINTS and stamp in header.stamps
            return not (prints or people) or (fits and (not prints or takes_prints))

        if home is not None and has_room(self.segments[home], OVERFILL):
            yield self.segments[home]
        yield from (segment for segment in self.segments if segment.number != home and has_room(segment, 1))
        yield self.add_segment(model, Contents(columns={stamp: b""}))

    def append(
        self,
        segment: Segment,
        contents: Contents,
        removed: Sequence[int],
        marks: Mapping[str, bytes],
        stamp: str | None,
    ) -> None:
        """Stores the next change in one synced transaction. Its entries count up from the segment's `next_id`."""
        header = replace(
            segment.header,
            next_id=segment.header.next_id + len(contents.holdings) + len(contents.cards),
            removed=[*self.unerased.intersection(segment.header.removed), *removed],
            sequence=self.sequence + 1,
            marks=self.marks | dict(marks),
        )

        def append() -> None:
            with self._writing(segment):
                segment.append(header, contents, stamp, self.forgotten)

        if contents.prints:
            append()
        else:
            self.reserve.even_if_full(append)
        self.sequence = header.sequence
        self.marks = dict(header.marks)
        if removed:
            self.unerased = self.unerased.union(removed)
            self.quarantine.discard(removed)

    def add_columns(self, segment: Segment, stamp: str, rows: bytes) -> None:
        with self._writing(segment):
            segment.add_columns(stamp, rows)

    def add_segment(self, model: str, contents: Contents) -> Segment:
        number = len(self.segments)
        path = files.segment_path(self.folder, number)
        next_id = (number << SERIAL_BITS) + len(contents.holdings) + len(contents.cards)

        def build() -> None:
            with files.storage_errors(path), files.draft_of(path) as draft:
                Segment.build(draft, self._seal, Header(next_id, model), contents)
                publish(draft, path)

        self.reserve.even_if_full(build)
        segment = Segment(self.folder, number, self._seal)
        try:
            segment.rest()
            self._note(segment)
            self.set_root(replace(self.root, segments=number + 1))
        except BaseException:
            segment.close()
            raise
        self.segments.append(segment)
        return segment

    def contents(self, segment: Segment) -> Contents:
        """What a rewrite keeps."""
        contents = segment.contents(self.unerased)
        self._quarantine(contents.missing, segment)
        changes = {sequence: events for sequence, events in contents.changes.items() if sequence > self.forgotten}
        return replace(contents, changes=changes)

    def rewrite(self, segment: Segment, contents: Contents | None = None, model: str | None = None) -> None:
        """Replaces the file, which erases whatever in it was removed."""
        contents = contents or self.contents(segment)
        unerased = self.unerased.difference(by_segment(self.unerased).get(segment.number, ()))
        removed = sorted(unerased.intersection(segment.header.removed))
        header = replace(segment.header, model=model or segment.header.model, removed=removed)

        def rewrite() -> None:
            with files.storage_errors(segment.path), files.draft_of(segment.path) as draft:
                Segment.build(draft, self._seal, header, contents)
                with locks.writing(self.folder):
                    segment.replace_with(draft)
                    self._note(segment)

        try:
            self.reserve.even_if_full(rewrite)
        finally:
            self._remembered = {}
        self.unerased = unerased

    def set_root(self, root: Root) -> None:
        self.reserve.even_if_full(lambda: root.write(self.folder))
        self.root = root

    @contextmanager
    def _writing(self, segment: Segment) -> Iterator[None]:
        """Only one segment stays open for writing, and any whose write failed."""
        last, self._written = self._written, None
        if last and last is not segment:
            last.rest()
        with files.storage_errors(self.folder), locks.writing(self.folder):
            yield
            self._note(segment)
        self._written = segment

    def _open(self, *, wary: bool) -> None:
        for draft in (*self.folder.glob(f"*.mdb{files.DRAFT}"), *self.folder.glob(f"{files.SEGMENTS}/*{files.DRAFT}")):
            draft.unlink()
        for number in range(self.root.segments):
            self.segments.append(segment := Segment(self.folder, number, self._seal, wary=wary))
            self._witness.require(number, segment.header.version, segment.path)
        for segment in self.segments:
            if self._witness.version(segment.number) != segment.header.version:
                self._note(segment)
        listed = by_segment(entry for segment in self.segments for entry in segment.header.removed)
        self.unerased = frozenset().union(*(present(self.segments[number], listed[number]) for number in listed))
        self.fetch(self.quarantine.hinted())
        self.quarantine.discard(())  # hints that proved false

    def _fetch(self, segment: Segment, ids: list[int]) -> dict[int, Stored]:
        found, lost = segment.packed(ids)
        if lost:
            self._quarantine(lost, segment)
        return unpacked(found)

    def _quarantine(self, ids: Iterable[int], segment: Segment) -> None:
        if new := self.quarantine.add(set(ids) - self.unerased):
            log.error("Damaged prints in %s are quarantined: %d. Run `edged check --repair`.", segment.path, new)

    def _note(self, segment: Segment) -> None:
        self._witness.note(segment.number, segment.header.version)


def present(segment: Segment, entries: Iterable[int]) -> set[int]:
    """Those of the prints and cards that the segment still holds."""
    held = {*segment.holdings()["id"].tolist(), *segment.cards()[1]["entry"].tolist()}
    return held.intersection(entries)


def _disk_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_majflt


def _allow_many_files() -> None:
    """A million prints keep about 500 descriptors open, and the usual soft limit is 1,024."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
