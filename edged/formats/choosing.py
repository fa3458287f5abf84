"""Which of a file's parts are read, and at which positions."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import TypeAlias

from edged.api.errors import UnreadableError
from edged.api.files import at_most
from edged.formats import limits
from edged.formats.parts import FilePart, ImagePart, MinutiaePart, OtherPart
from edged.formats.standards.positions import FINGERS, PLAIN_THUMBS, SLAPS, position_name

_Print: TypeAlias = ImagePart | MinutiaePart


def chosen(parts: Iterable[FilePart], finger: int, skipped: list[str]) -> list[_Print]:
    """`finger` picks from a file of several fingers, and otherwise names the one. At least one part is returned."""
    found = list(islice(parts, limits.MOST_PARTS_A_FILE + 1))
    at_most(limits.MOST_PARTS_A_FILE, len(found), "or more records", "prints")
    positions = {part.position for part in found if not isinstance(part, OtherPart)}
    prints: list[_Print] = []
    passed_over = []
    for part in found:
        if isinstance(part, OtherPart):
            passed_over.append(part.name)
        elif part.position in PLAIN_THUMBS and PLAIN_THUMBS[part.position] not in positions:
            prints.append(replace(part, position=PLAIN_THUMBS[part.position]))
        elif part.position < len(FINGERS) or _needed_slap(part, positions, finger):
            prints.append(part)
        else:
            passed_over.append(position_name(part.position))
    if not prints:
        only = f", only: {', '.join(dict.fromkeys(passed_over))}" if passed_over else ""
        raise UnreadableError(f"The file holds no print of a finger{only}.", reason="no_fingers")
    skipped += passed_over
    prints = _picked(prints, finger) if finger else prints
    at_most(limits.MOST_PRINTS_A_FILE, len(prints), "prints in one file", "prints")
    return prints


def no_such_finger(finger: int) -> UnreadableError:
    return UnreadableError(f"The file holds no {position_name(finger)}.", reason="no_fingers")


def _needed_slap(part: _Print, positions: set[int], finger: int) -> bool:
    """A finger's own print is larger and better than its part of a slap, which only stands in for one."""
    if part.position not in SLAPS or isinstance(part, MinutiaePart):
        return False
    alone = {PLAIN_THUMBS.get(position, position) for position in positions}
    return part.position == finger or not alone.issuperset(SLAPS[part.position])


def _picked(prints: list[_Print], finger: int) -> list[_Print]:
    positions = {part.position for part in prints}
    if len(positions) == 1 and (finger in SLAPS or positions.isdisjoint(SLAPS)):
        picked = [
            replace(part, position=finger) for part in prints if finger not in SLAPS or isinstance(part, ImagePart)
        ]
    elif finger in positions:
        picked = [part for part in prints if part.position == finger]
    else:
        picked = [part for part in prints if finger in SLAPS.get(part.position, ())]
    if not picked:
        raise no_such_finger(finger)
    return picked
