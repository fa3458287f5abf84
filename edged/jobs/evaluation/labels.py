"""A folder names people, and mates are fingers. This keeps one person's different fingers from counting as misses."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from edged.api.errors import BadRequestError
from edged.formats.sheets.row import Row
from edged.formats.standards.positions import FINGERS
from edged.jobs.evaluation.pairs import Pairs
from edged.matching.decision import threshold

_LINK_RATE = 0.001
"""False match rate at which two prints are linked. It is lenient, since one link keeps a poor print with its finger."""
_USUAL_STRAYS = 0.25
"""The share of subjects in which a poor sensor may leave a print that matches none of the others."""
_DIGIT = "thumb|index|middle|ring|little"
_NAMES = (
    rf"\b(?P<hand>left|right|l|r) ?(?P<digit>{_DIGIT})",
    rf"\b(?P<digit>{_DIGIT})(?: ?finger)? ?(?P<hand>left|right|l|r)\b",
)


def named_position(row: Row) -> int:
    """The finger that a file in a subject's folder, or its own folder, is named after. 0 if none is."""
    if row.named_by != "folder":
        return 0
    words = re.sub(r"[^a-z]+", " ", f"{row.path.parent.name} {row.path.stem}".lower())
    found = next(filter(None, (re.search(name, words) for name in _NAMES)), None)
    if found is None:
        return 0
    start = f"{'left' if found['hand'][0] == 'l' else 'right'} {found['digit']}"
    return next(position for position, name in enumerate(FINGERS) if name.startswith(start))


def mixed_subjects(unplaced: dict[int, Row], genuine: Pairs) -> list[str]:
    """The subjects whose prints fall into clusters that do not match.

    `unplaced` are usable prints of no position. Scores cannot be allowed to choose the mates, or every miss would
    vanish. So a manifest is believed, and a folder that plainly mixes fingers is refused.
    """
    leaders = {index: index for index in unplaced}

    def leader(index: int) -> int:
        while leaders[index] != index:
            index = leaders[index]
        return index

    for first, second, _ in genuine[genuine["score"] >= threshold(_LINK_RATE)].tolist():
        if first in leaders:
            leaders[second] = leaders[leader(second)] = leader(first)
    clusters: dict[str, Counter[int]] = defaultdict(Counter)
    for index, row in unplaced.items():
        clusters[row.subject][leader(index)] += 1
    sizes = {subject: sorted(found.values()) for subject, found in clusters.items() if found.total() > 1}
    mixed = [subject for subject, each in sizes.items() if len(each) > 1]
    plain = [subject for subject in mixed if sizes[subject][-2] > 1]
    guessed = any(row.named_by != "manifest" for row in unplaced.values())
    if guessed and (plain or len(mixed) > max(_USUAL_STRAYS * len(sizes), 1)):
        raise _several_fingers(plain or mixed)
    return mixed


def _several_fingers(subjects: Sequence[str]) -> BadRequestError:
    others = f" and of {len(subjects) - 1:,} more" if len(subjects) > 1 else ""
    return BadRequestError(
        f"The prints of {subjects[0]!r}{others} seem to be of several fingers, which would be counted as missed mates. "
        "Name the files after their fingers, as in ada/left_index_1.png, or list them in a manifest with a `finger` "
        "column. A manifest is always believed.",
        reason="several_fingers",
    )
