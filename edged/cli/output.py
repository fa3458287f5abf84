"""What commands print. Names and paths come from users, so they are never read as markup or as terminal codes."""

import json
import os
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TextIO, TypeVar

from edged.api.errors import ExistsError

if TYPE_CHECKING:
    from edged.formats.sheets.differences import Differences

Item = TypeVar("Item")

NO_MATCH_EXIT = 1
ERROR_EXIT = 2
"""The exit status of every failure, a bug too, so that no script takes one for "no match"."""

PATTERNS = {"A": "arch", "L": "left loop", "R": "right loop", "T": "tented arch", "W": "whorl"}
MOST_NAMED = 100
DENIALS = {
    "suspended": "is suspended",
    "expired": "is no longer valid",
    "not_yet_valid": "is not valid yet",
    "outside_hours": "is outside their hours",
    "more_needed": "must show more",
    "locked": "has a PIN that is locked",
}

DIRECTION_CONTROLS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def plain(value: object) -> str:
    """Text with escapes in place of whatever would move the cursor, reorder a line or fail to encode."""
    text = f"{value:.1f}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else "".join(map(_harmless, text))


def _harmless(letter: str) -> str:
    if unicodedata.category(letter) in ("Cc", "Cs") or unicodedata.bidirectional(letter) in DIRECTION_CONTROLS:
        return letter.encode("unicode_escape").decode()
    return letter


def say(text: str) -> None:
    print(plain(text), flush=True)


def complain(text: str) -> None:
    print(plain(text), file=sys.stderr)


def show_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def new_file(path: Path) -> TextIO:
    """A file that only its owner can read."""
    try:
        return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8")
    except FileExistsError:
        raise ExistsError(f"{path} exists. Move it, or name another file with --output.") from None


def show_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, one row a line and nothing cut short. rich's Table would take seconds over 10,000 rows."""
    from rich.cells import cell_len

    lines = [[plain(cell) for cell in row] for row in (columns, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        print("  ".join(padded).rstrip())


def progress(items: Iterable[Item], total: int | None, label: str) -> Iterator[Item]:
    """The items, counted on a bar where standard error is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        yield from bar.track(items, total, description=escape(plain(label)))


def name_subjects(heading: str, subjects: list[str] | None) -> None:
    if not subjects:
        return
    say(f"{heading} {len(subjects):,} subject{'s' * (len(subjects) > 1)}:")
    for subject in subjects[:MOST_NAMED]:
        say(f"  {subject}")
    if len(subjects) > MOST_NAMED:
        say(f"  and {len(subjects) - MOST_NAMED:,} more, whom --json names")


def show_differences(differences: "Differences", source: str) -> None:
    for sentence in differences.sentences(source):
        say(f"{differences.subject}: {sentence}")


def advise(differences: Sequence["Differences"], removed: bool, removed_too: bool = False) -> None:
    """Says how to override what a file was not allowed to change."""
    withheld = {name for each in differences for name in each.withheld}
    if not removed_too and (removed or "prints" in withheld):
        say("To bring back all its subjects and prints that were removed here, give --removed-too.")
    if withheld - {"prints"}:
        say("What was withdrawn here stays so. `edged update NAME` gives it back to one person.")
        say("--reinstate gives it back to everybody in the file, and ends their suspensions too.")
    if lax := [each.subject for each in differences if each.kept.get("suspended") == [False, True]]:
        name_subjects(
            "It has a suspension that was lifted here since. `edged update NAME --suspend` renews it for", lax
        )
