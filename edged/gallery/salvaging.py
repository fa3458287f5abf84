"""Makes a gallery of what is left when a segment, or a segment's last change, is lost."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from edged.api.errors import StorageError
from edged.api.fleet import WAY_BACK, is_bound
from edged.core.progress import Progress
from edged.gallery import cards, replacing
from edged.gallery.reader import Reader
from edged.gallery.root import new_epoch
from edged.gallery.tables import HOLDING, SERIAL_BITS, Contents, Header
from edged.gallery.transcribing import live_contents, transcribe

SKIPPED = 2**24
"""More serials than a lost change can have given out. A backup may know those as other prints."""


def salvage(reader: Reader, broken: set[int], progress: Progress) -> None:
    """For the owner of the reader's folder."""
    if is_bound(reader.folder):
        raise StorageError(
            "This is the head of a fleet, so whoever was in the lost file would be erased from every door, which may"
            f" hold the last copy of them. Nothing was given up. {WAY_BACK} To accept the loss on the doors too, run"
            " `edged fleet adopt`, and then this command again.",
            reason="damaged",
        )
    opened = partial(reader.segment, witnessed=False)
    readable = []
    removed: set[int] = set()
    for number in reader.numbers:
        with suppress(StorageError), opened(number) as segment:
            removed.update(segment.header.removed)
            segment.cards()
            segment.holdings()
            readable.append(number)
    found, holdings = [], [np.empty(0, HOLDING)]
    for number in readable:
        with opened(number) as segment:
            found += cards.current(*segment.cards(), frozenset(removed))[0]
            holdings.append(segment.holdings())
    removed.update(_contradicted(found, np.concatenate(holdings)))
    live = live_contents(opened, frozenset(removed))

    def read(number: int) -> tuple[Header, Contents]:
        header, contents = live(number) if number in readable else (Header(number << SERIAL_BITS, ""), Contents())
        return replace(header, next_id=header.next_id + SKIPPED * (number in broken)), contents

    with replacing.replacement(reader.folder) as new:
        transcribe(reader, new, replace(reader.root, epoch=new_epoch()), progress, read)


def _contradicted(found: list[bytes], holdings: np.ndarray) -> list[int]:
    """Cards that a later one of the same person or name overrules, and prints that are then nobody's."""
    ids: set[int] = set()
    names: set[str] = set()
    overruled = []
    for card in sorted(found, key=lambda card: -cards.person_of(card).sequence):
        person = cards.person_of(card)
        if person.id in ids or person.name in names:
            overruled.append(cards.trailer_of(card)[0])
        else:
            ids.add(person.id)
            names.add(person.name)
    orphans = ~np.isin(holdings["owner"], np.fromiter(ids, np.uint64))
    return [*overruled, *holdings["id"][orphans].tolist()]
