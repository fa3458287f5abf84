"""Writes a gallery out again under another root, with nothing in it that had been removed."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from edged.core.progress import Progress
from edged.gallery import files, history_file
from edged.gallery.history_file import HistoryFile, readable, sound_header
from edged.gallery.quarantine import Quarantine
from edged.gallery.reader import Reader
from edged.gallery.root import Root
from edged.gallery.sealing import Seal
from edged.gallery.segment import Segment
from edged.gallery.tables import Contents, Header
from edged.gallery.witness import Witness


def transcribe(
    reader: Reader,
    destination: Path,
    root: Root,
    progress: Progress,
    read: Callable[[int], tuple[Header, Contents]] | None = None,
) -> None:
    """The source is at rest. `read` gives what each segment is to hold, if that is not simply what it does."""
    seal = Seal(root.keyring.secret)
    witness = Witness(destination, seal)
    quarantine = Quarantine(destination)
    read = read or live_contents(reader.segment, reader.removed())
    sequence = root.sequence
    for number in progress(reader.numbers, len(reader.numbers), "Writing"):
        header, contents = read(number)
        Segment.build(files.segment_path(destination, number), seal, replace(header, removed=[]), contents)
        witness.note(number, header.version + 1)
        quarantine.add(contents.missing)
        sequence = max(sequence, header.sequence)
    root.write(destination)
    source = HistoryFile(reader.folder, reader.seal)
    if source.path.exists():
        sound = sound_header(source)
        if not sound:
            files.set_aside(destination / files.WITHDRAWALS)
        HistoryFile(destination, seal).create(
            sound or history_file.Header(sequence, lacks_journal=True), readable(source).items()
        )


def live_contents(
    opened: Callable[[int], AbstractContextManager[Segment]], removed: frozenset[int]
) -> Callable[[int], tuple[Header, Contents]]:
    def read(number: int) -> tuple[Header, Contents]:
        with opened(number) as segment:
            return segment.header, segment.contents(removed)

    return read
