"""Whose prints a folder holds, as far as its names tell."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from edged.api.names import tidied
from edged.formats.sheets.row import Row
from edged.formats.standards.positions import SLAPS

_CLUTTER = re.compile(r"(?i)[.].*|thumbs\.db|desktop\.ini|__macosx|@eadir|.*\.(csv|tsv|txt|json|md|xlsx?|ods)")
_IMPRESSION_NUMBER = re.compile(r"(.+)_[0-9]+")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_a-zA-Z]+")
_ABOUT_PRINTS = re.compile(
    r"(left|right|hand|thumb|index|middle|ring|little|small|pinky|pinkie|finger|print|slap|both|four|card|plain|flat"
    r"|roll|rolled|scan|image|img|impression|press|sample|capture|session|take|try|copy|old|new|other|spare"
    r"|first|second|third|one|two|three|png|jpg|tif|bmp|wsq|raw|iso|ansi|s)+"
)
"""Words that tell apart one person's files, where other words may be the names of several people."""
_FINGER_CODE = re.compile(r"[a-z]|[lr][timrlpsfh]|[timp][lr]|fp")
"""A code for a finger, such as R1, LT or RI. Any other two letters may be a name, or initials."""
_NUMBER = re.compile(r"[0-9]+")
_PERSONS_NUMBER = re.compile(
    r"(?<![a-z])(?:emp|employee|staff|worker|user|uid|id|person|subject|subj|student|member|visitor|guest|badge)"
    r"[\W_]*(?:no|nr)?[\W_]*([0-9]+)",
    re.IGNORECASE,
)
_LAST_POSITION = max(SLAPS)


def files_in(root: Path) -> Iterator[Path]:
    """Relative to `root`, in a fixed order. A folder that cannot be listed is an error, not an absence."""

    def refuse(error: OSError) -> None:
        raise error

    for folder, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        place = Path(folder)
        above = {ancestor.resolve() for ancestor in (place, *place.parents)}
        folders[:] = sorted(f for f in folders if not _CLUTTER.fullmatch(f) and (place / f).resolve() not in above)
        yield from (place.relative_to(root) / name for name in sorted(files))


def rows_of_paths(paths: Iterable[Path], root: Path = Path()) -> list[Row]:
    """A subfolder is a subject, however deep its files lie. A file at the top is `subject` or `subject_number`.

    The paths are relative to `root`, and no disk is touched.
    """
    named = [(path, _subject(path)) for path in paths if not any(map(_CLUTTER.fullmatch, path.parts))]
    files = defaultdict(list)
    for path, subject in named:
        files[subject].append(path)
    doubted = {subject for subject, own in files.items() if _may_be_several(own)} | _numbered_through(files)
    return [
        Row(root / path, subject, named_by="folder" if path.parent.parts else "file", guessed=subject in doubted)
        for path, subject in named
    ]


def _subject(path: Path) -> str:
    if path.parent.parts:
        return tidied(path.parts[0])
    numbered = _IMPRESSION_NUMBER.fullmatch(path.stem.strip())
    return tidied(numbered[1] if numbered else path.stem)


def _may_be_several(paths: list[Path]) -> bool:
    """A subfolder says that its files are one person's, unless it looks like a department's or an archive's wrapper."""
    if len({path.parts[0] for path in paths}) > 1:
        return True
    if not paths[0].parent.parts:
        return _subject(paths[0]) != tidied(paths[0].stem)
    words = _differing(_WORD, paths) - {word.casefold() for word in _WORD.findall(paths[0].parts[0])}
    if not all(_ABOUT_PRINTS.fullmatch(word) or _FINGER_CODE.fullmatch(word) for word in words):
        return True
    # A number that is neither a position nor a count of these files is somebody's.
    most = max(_LAST_POSITION, len(paths))
    return bool(_differing(_PERSONS_NUMBER, paths)) or any(int(each) > most for each in _differing(_NUMBER, paths))


def _numbered_through(files: dict[str, list[Path]]) -> set[str]:
    """The subfolders whose numbers run on into another's, as people's do. Fingers' numbers recur instead."""
    numbered = {subject: _numbers(own) for subject, own in files.items()}
    uses = Counter(number for own in numbered.values() for number in own)
    return {
        subject
        for subject, own in numbered.items()
        if all(uses[number] == 1 for number in own)
        and any(uses[beside] and beside not in own for number in own for beside in (number - 1, number + 1))
    }


def _numbers(paths: list[Path]) -> set[int]:
    """The numbers that tell apart files whose names are otherwise the same."""
    alike = defaultdict(list)
    for path in paths:
        alike[_NUMBER.sub("", _inner_name(path)).casefold()].append(path)
    return {int(number) for own in alike.values() for number in _differing(_NUMBER, own)}


def _differing(pattern: re.Pattern[str], paths: list[Path]) -> set[str]:
    """What the pattern finds in some of the names, and not in all."""
    found = [{each.casefold() for each in pattern.findall(_inner_name(path))} for path in paths]
    return set.union(*found) - set.intersection(*found)


def _inner_name(path: Path) -> str:
    return "/".join(path.with_suffix("").parts[1:])
