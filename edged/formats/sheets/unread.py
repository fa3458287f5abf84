"""What is said of the parts of a sheet that are not read. No column that may limit access is passed over."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from edged.api.errors import BadRequestError
from edged.api.names import tidied
from edged.formats.sheets.dates import RECORD_DATES
from edged.formats.sheets.grid import Grid
from edged.formats.sheets.headings import DETAIL, HEADINGS, IGNORED, SECRET, bare
from edged.formats.sheets.lookalikes import resembled

Notice = Callable[[str], None]

_LIMITS = ("groups", "cards", "suspended", *RECORD_DATES)


def account_for_columns(
    source: Path, grid: Grid, fields: Sequence[str | None], choices: Mapping[str, str], notice: Notice
) -> None:
    """Names the columns that are not read, and raises if leaving one out might leave a door open."""
    used, unused, secret, doubts = [], [], [], []
    sound = [line.texts for line in grid.lines if not line.fault]
    texts = [{row[place] for row in sound if place < len(row)} - {""} for place in range(len(fields))]
    filled = {name for name, own in zip(fields, texts, strict=True) if own}
    lacking = {heading: name for heading, name in HEADINGS.items() if name in _LIMITS and name not in filled}
    for place, (name, own) in enumerate(zip(fields, texts, strict=True)):
        heading = tidied(grid.headings[place])
        if not own or choices.get(bare(heading)) == IGNORED:
            continue
        if name == SECRET:
            secret.append(heading)
        elif name:
            if not (bare(heading) in HEADINGS or bare(heading) in choices or name.startswith(DETAIL)):
                used.append(f'"{heading}" as {name}')
        elif not (meant := resembled(heading, own, lacking)):
            unused.append(heading or f"column {place + 1}")
        elif heading:
            doubts.append(
                f'"{heading}" looks like {meant}: if so, head it "{meant}" or give --column "{meant}={heading}".'
            )
        else:
            doubts.append(f"Column {place + 1} looks like {meant}: give it a heading.")
    if doubts:
        raise BadRequestError(
            f"{source} has columns that may limit access, so nothing was done. {' '.join(doubts)} "
            f'For one that does not, give --column "ignore=HEADING", or keep it by heading it "{DETAIL}HEADING".',
            reason="unknown_column",
        )
    if used:
        notice(f"Reading {', '.join(used)}.")
    if unused:
        notice(f'Columns not used: {quoted(unused)}. To keep one with each subject, head it "{DETAIL}{unused[0]}".')
    if secret:
        notice(f"PINs and passwords are never read from a sheet: {quoted(secret)}.")
    if grid.unread:
        notice(f"Worksheets not read: {quoted(grid.unread)}.")


def quoted(names: Collection[str]) -> str:
    return ", ".join(f'"{name}"' for name in names if name)
