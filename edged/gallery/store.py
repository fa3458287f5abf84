"""A gallery's files, in the hands of the process that owns them."""

import heapq
import logging
import resource
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from edged.api.errors import StorageError
from edged.core import record
from edged.core.cores import spread
from edged.extraction.extractor import describe
from edged.gallery import files
from edged.gallery.root import Root
from edged.gallery.segment import SERIAL_BITS, Header, Segment, Stored, by_segment, segment_of
from edged.index.columns import Basis, Columns

SEGMENT_PRINTS = 4096
"""About 40 MB: what erasing a print rewrites, and what is held in reserve for it."""
SEGMENT_BYTES = 2**26
"""Large prints fill a segment before their number does."""
RESERVE_EXTRA = 2**21
"""Beyond the largest segment: room to write down removals on a full disk."""
RESERVE_STEP = 2**17
"""The reserve is taken in steps, so that a nearly full disk still yields what it has."""
READERS = 8
"""Threads that fetch from many segments at once. Where the page cache is too small, they mostly wait for the disk."""

_readers = ThreadPoolExecutor(READERS, "edged-reader")
log = logging.getLogger("edged.gallery")


class Store:
    """Any thread may fetch and list. The caller lets one thread at a time do anything else."""

    def __init__(self, folder: Path, root: Root) -> None:
        self.folder = folder
        self.root = root
        self.segments: list[Segment] = []
        self.unerased: frozenset[int] = frozenset()
        """Prints that are removed and still on disk."""
        _allow_many_files()
        try:
            with files.storage_errors(folder):
                (folder / files.SEGMENTS).mkdir(0o700, exist_ok=True)
                for draft in (folder / files.SEGMENTS).glob(f"*{files.DRAFT}"):
                    draft.unlink()
            for number in range(root.segments):
                self.segments.append(Segment(files.segment_path(folder, number)))
            self.unerased = frozenset(self.fetch(set().union(*(segment.removed() for segment in self.segments))))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        for segment in self.segments:
            segment.close()

    def fetch(self, ids: Iterable[int]) -> dict[int, Stored]:
        """Those of the prints that have not been erased."""
        found: dict[int, Stored] = {}
        wanted = by_segment(ids)
        each = _readers.map if len(wanted) > 2 * READERS else map
        for prints in each(lambda number: self.segments[number].fetch(wanted[number]), wanted):
            found |= prints
        return found

    def subjects(self, after: str) -> Iterator[str]:
        removed = self.unerased
        names = heapq.merge(*(segment.names(after.encode()) for segment in self.segments))
        return (name.decode() for name, _ in groupby(name for name, print_id in names if print_id not in removed))

    def live_columns(self, segment: Segment) -> Columns:
        return without(segment.columns(), self.unerased)

    def commit(self, basis: Basis, prints: Sequence[Stored], columns: Columns, removed: Sequence[int]) -> Columns:
        """Adds and removes prints in one synced transaction, and returns the columns with their new ids."""
        if prints:
            self._keep_reserve()
            segment = self._segment_with_room(basis, len(prints))
            columns = replace(columns, ids=segment.header.next_id + np.arange(len(prints)))
        else:
            segment = self.segments[segment_of(removed[0])]

        def append() -> None:
            with files.storage_errors(self.folder), files.writing(self.folder):
                segment.append(prints, columns, removed)

        if prints:
            append()
        else:
            self._even_if_full(append)
        self.unerased = self.unerased.union(removed) if removed else self.unerased
        return columns

    def erase(self, ids: frozenset[int]) -> None:
        """Rewrites the one segment that holds these removed prints, without them."""
        segment = self.segments[segment_of(min(ids))]
        columns = without(segment.columns(), ids)
        prints = segment.fetch_most(columns)
        self._rewrite(segment, segment.header, prints, columns, self.unerased - ids)
        self.unerased -= ids
        with suppress(StorageError):
            self._keep_reserve()

    def index_with(self, basis: Basis) -> None:
        """Brings every segment to `basis`, each in one step. Each file says which basis it is at."""
        stale = [segment for segment in self.segments if segment.header.stamp != basis.stamp]
        for done, segment in enumerate(stale):
            log.info("Re-indexing segment %d of %d.", done + 1, len(stale))
            old = segment.columns()
            prints, columns = _indexed(segment.fetch_most(old), basis)
            columns = replace(columns, ids=old.ids, owners=old.owners)
            self._rewrite(segment, _header(basis, segment.header.next_id), prints, columns, self.unerased)

    def set_root(self, root: Root) -> None:
        self._even_if_full(lambda: root.write(self.folder))
        self.root = root

    def _rewrite(
        self, segment: Segment, header: Header, prints: list[Stored], columns: Columns, unerased: frozenset[int]
    ) -> None:
        def rewrite() -> None:
            with files.storage_errors(segment.path), files.draft_of(segment.path) as draft:
                Segment.build(draft, header, prints, columns, segment.removed() & unerased)
                with files.writing(self.folder):
                    segment.replace_with(draft)

        self._even_if_full(rewrite)

    def _segment_with_room(self, basis: Basis, count: int) -> Segment:
        for segment in self.segments:
            has_room = segment.header.prints + count <= SEGMENT_PRINTS and segment.size < SEGMENT_BYTES
            if has_room and segment.header.stamp == basis.stamp:
                return segment
        number = len(self.segments)
        path = files.segment_path(self.folder, number)
        with files.storage_errors(path), files.draft_of(path) as draft:
            Segment.build(draft, _header(basis, number << SERIAL_BITS))
            files.publish(draft, path)
        segment = Segment(path)
        try:
            self.set_root(replace(self.root, segments=number + 1))
        except BaseException:
            segment.close()
            raise
        self.segments.append(segment)
        return segment

    def _keep_reserve(self) -> None:
        """Holds enough of the disk to rewrite any segment. Without that, nothing more is enrolled."""
        largest = max((segment.size for segment in self.segments), default=0)
        wanted = (largest // RESERVE_EXTRA + 2) * RESERVE_EXTRA
        path = self.folder / files.RESERVE
        with files.storage_errors(path):
            held = path.stat().st_size if path.exists() else 0
            for size in range(held, wanted, RESERVE_STEP):
                files.allocate(path, size + RESERVE_STEP)

    def _even_if_full(self, write: Callable[[], None]) -> None:
        try:
            write()
        except StorageError as error:
            if error.details["reason"] != "disk_full":
                raise
            with files.storage_errors(self.folder), files.private_file(self.folder / files.RESERVE) as reserve:
                reserve.truncate(0)
                files.sync(self.folder / files.RESERVE)
            try:
                write()
            finally:
                with suppress(StorageError):
                    self._keep_reserve()


def without(columns: Columns, ids: frozenset[int] | set[int]) -> Columns:
    return columns[~np.isin(columns.ids, np.fromiter(ids, np.int64))] if ids else columns


def _header(basis: Basis, next_id: int) -> Header:
    return Header(basis.stamp, basis.cascade.stages, next_id)


def _indexed(prints: list[Stored], basis: Basis) -> tuple[list[Stored], Columns]:
    """The prints and their columns under `basis`, from the templates in their records."""

    def index(stored: Stored) -> tuple[Stored, Columns]:
        template = record.unpack(stored.record)
        description = describe(template, basis.model)
        stored = stored._replace(record=record.pack(template, description))
        return stored, basis.columns(template, description, stored.finger)

    indexed = spread(index, prints)
    columns = Columns.joined([Columns.zeros(0, basis.cascade.stages), *(row for _, row in indexed)])
    return [stored for stored, _ in indexed], columns


def _allow_many_files() -> None:
    """A million prints keep about 750 descriptors open, and the usual soft limit is 1,024."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
