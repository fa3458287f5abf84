"""`edged dedupe`."""

from json import dump
from pathlib import Path
from typing import Annotated

from typer import Option

from edged.api.errors import BadRequestError
from edged.cli import options
from edged.cli.output import progress, say, show_json, show_table
from edged.jobs.dedupe import DEFAULT_RATE

COLUMNS = ("subject", "finger", "other_subject", "other_finger", "score", "matches")


def dedupe(
    output: Annotated[Path | None, Option(metavar="FILE", help="Write the pairs to this .csv or .json file.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a page with a picture of each pair.")] = None,
    fpir: Annotated[float, Option(help="The chance that the whole job reports any pair of strangers.")] = DEFAULT_RATE,
    resume: Annotated[
        Path | None,
        Option(metavar="FILE", help="Where progress is kept. [default: beside --output, or edged-dedupe.progress]"),
    ] = None,
    scheduler: options.Scheduler = None,
    *,
    local: options.Local,
    json: options.Json = False,
) -> None:
    """Find the subjects who share a finger. It changes nothing, and goes on where it stopped if run again."""
    from edged.formats.export.spreadsheet import write_csv
    from edged.jobs import open_executor
    from edged.jobs.dedupe.checkpoints import Checkpoints
    from edged.jobs.dedupe.job import find_duplicates

    _refuse_early(output, html, fpir)
    folder, key = local.files()
    checkpoints = Checkpoints(resume or Path(f"{output or 'edged-dedupe'}.progress"))
    with open_executor(scheduler) as jobs:
        outcome = find_duplicates(folder, jobs, checkpoints, fpir, progress, key)
    rows = [
        (
            pair.first.subject,
            pair.first.stored.finger,
            pair.second.subject,
            pair.second.stored.finger,
            round(pair.score, 1),
            pair.matches,
        )
        for pair in outcome.duplicates
    ]
    result = {
        "prints": outcome.prints,
        "comparisons": outcome.comparisons,
        "threshold": outcome.threshold,
        "pairs": [dict(zip(COLUMNS, row, strict=True)) for row in rows],
    }
    if output:
        with output.open("w", encoding="utf-8", newline="") as file:
            if output.suffix.lower() == ".json":
                dump(result, file, indent=1)
            else:
                write_csv(file, COLUMNS, rows)
    if html:
        from edged.jobs.dedupe.page import page

        html.write_text(page(outcome), encoding="utf-8")
    checkpoints.path.unlink(missing_ok=True)
    if json:
        show_json(result)
        return
    if rows and not output:
        show_table(COLUMNS, rows)
    say(f"Pairs of subjects at {outcome.threshold:.1f} or more, among {outcome.prints:,} prints: {len(rows):,}.")


def _refuse_early(output: Path | None, html: Path | None, fpir: float) -> None:
    """A slip in the options should not cost a job that took hours."""
    if not 0 < fpir < 1:
        raise BadRequestError("--fpir must be between 0 and 1.")
    if output and output.suffix.lower() not in (".csv", ".json"):
        raise BadRequestError(f"--output must end in .csv or .json: {output}")
    for path in filter(None, (output, html)):
        if not path.parent.is_dir():
            raise BadRequestError(f"There is no folder {path.parent} for {path.name}.")
