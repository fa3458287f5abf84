"""Whose prints a folder holds, as far as its names tell."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from edged.api.names import tidied
from edged.formats.row import Row

_CLUTTER = re.compile(r"[.].*|thumbs\.db|desktop\.ini|__macosx|@eadir|.*\.(csv|tsv|txt|json|md|xlsx?)", re.IGNORECASE)
_IMPRESSION_NUMBER = re.compile(r"(.+)_[0-9]+")
_WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{3,}(?![a-z])|[^\W\d_a-zA-Z]+")
_ABOUT_PRINTS = re.compile(
    r"(left|right|hand|thumb|index|middle|ring|little|small|pinky|pinkie|finger|print|slap|both|four|card|plain|flat"
    r"|roll|rolled|scan|image|img|impression|press|sample|capture|session|take|try|copy|old|new|other|spare"
    r"|first|second|third|one|two|three|png|jpg|tif|bmp|wsq|raw|iso|ansi|s)+"
)
"""Words that tell apart one person's files, where other words may be the names of several people."""
_MOST_COUNTED = 100
"""A greater number in a name is no count of a person's fingers or impressions."""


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
    guessed = {subject: _may_be_several(own, alone=len(files) == 1) for subject, own in files.items()}
    return [
        Row(root / path, subject, named_by="folder" if path.parent.parts else "file", guessed=guessed[subject])
        for path, subject in named
    ]


def _subject(path: Path) -> str:
    if path.parent.parts:
        return tidied(path.parts[0])
    numbered = _IMPRESSION_NUMBER.fullmatch(path.stem.strip())
    return tidied(numbered[1] if numbered else path.stem)


def _may_be_several(paths: list[Path], alone: bool) -> bool:
    """A subfolder says that its files are one person's, unless it looks like a department's or an archive's wrapper."""
    if len({path.parts[0] for path in paths}) > 1:
        return True
    if not paths[0].parent.parts:
        return _subject(paths[0]) != tidied(paths[0].stem)
    names = ["/".join(path.with_suffix("").parts[1:]) for path in paths]
    words = _differing([{word.casefold() for word in _WORD.findall(name)} for name in names])
    own_name = {word.casefold() for word in _WORD.findall(paths[0].parts[0])}
    if any(len(word.encode()) > 2 and not _ABOUT_PRINTS.fullmatch(word) for word in words - own_name):
        return True
    numbers = _differing([set(re.findall(r"[0-9]+", name)) for name in names])
    return alone and any(int(number) > _MOST_COUNTED for number in numbers)


def _differing(sets: list[set[str]]) -> set[str]:
    return set.union(*sets) - set.intersection(*sets)
