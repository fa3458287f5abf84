"""Reads a gallery's files without owning them, whether or not a daemon is changing them."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from edged.gallery import files
from edged.gallery.root import Root
from edged.gallery.segment import Segment, Stored, by_segment


class Reader:
    """Each segment is read whole as of one moment, but not all as of the same one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with files.storage_errors(folder), files.at_rest(folder):
            self.root = Root.read(folder)
        self.numbers = range(self.root.segments)

    @contextmanager
    def segment(self, number: int) -> Iterator[Segment]:
        """The gallery's owner cannot write until this ends, so be brief."""
        path = files.segment_path(self.folder, number)
        with files.storage_errors(path), files.at_rest(self.folder), closing(Segment(path, readonly=True)) as segment:
            yield segment

    def removed(self) -> set[int]:
        removed: set[int] = set()
        for number in self.numbers:
            with self.segment(number) as segment:
                removed |= segment.removed()
        return removed

    def subjects(self) -> set[str]:
        removed = self.removed()
        subjects: set[str] = set()
        for number in self.numbers:
            with self.segment(number) as segment:
                subjects.update(name.decode() for name, print_id in segment.names() if print_id not in removed)
        return subjects

    def fetch(self, ids: Iterable[int]) -> dict[int, Stored]:
        found: dict[int, Stored] = {}
        for number, in_segment in by_segment(ids).items():
            with self.segment(number) as segment:
                found |= segment.fetch(in_segment)
        return found
