"""`edged evaluate`: error rates on a site's own prints."""

from json import dumps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from edged.api.errors import BadRequestError
from edged.cli import options
from edged.cli.output import complain, progress, say, show_json, show_table
from edged.cli.prints.fitted import gallery_basis

DEFAULT_IMPOSTORS = 1_000_000
"""Pairs of strangers: enough to check a false match rate of 1 in 30,000, in about a minute of one core."""


def evaluate(
    source: Annotated[Path, Argument(metavar="MANIFEST.csv|FOLDER", help="Several impressions of each finger.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="HTML", help="The report. The JSON is written beside it.")
    ] = Path("evaluation.html"),
    html: Annotated[bool, Option(help="Write the page as well as the JSON.")] = True,
    pictures: Annotated[bool, Option(help="Show the worst pairs, which puts fingerprints in the page.")] = True,
    impostors: Annotated[
        int, Option(min=1000, max=50_000_000, help="Sample about this many pairs of strangers, if there are more.")
    ] = DEFAULT_IMPOSTORS,
    *,
    sensor: options.Sensor,
    scheduler: options.Scheduler = None,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Measure accuracy and speed on labelled prints, and write a report. The gallery is not changed."""
    from edged.formats.sheets import manifest
    from edged.jobs import open_executor
    from edged.jobs.evaluation import study

    if html:  # A missing extra is better found before the work than after it.
        from edged.jobs.evaluation import report
    if output.suffix.lower() not in (".html", ".htm") or not output.parent.is_dir():
        raise BadRequestError(f"--output must be an .html file in a folder that exists, not {output}.")
    settings = target.settings()
    defaults = sensor.defaults(settings)
    rows = manifest.rows(source)
    basis = gallery_basis(settings)
    with open_executor(scheduler) as jobs:
        done = study.evaluate(rows, defaults, basis, jobs, impostors, progress)

    written = [output.with_suffix(".json")]
    written[0].write_text(dumps(done.results, indent=1, allow_nan=False))
    if html:
        drawn = report.worst_pictures(done, defaults) if pictures else {}
        output.write_text(report.page(str(source), done, drawn), "utf-8", errors="backslashreplace")
        written.insert(0, output)
    if unread := done.results["unread"]:
        complain(f"{len(unread):,} files were not read, such as {unread[0]['path']}: {unread[0]['error']['message']}")
    if mixed := done.results["mixed_subjects"]:
        complain(
            f"Subjects whose prints do not all match: {len(mixed):,}, such as {mixed[0]!r}. "
            "They count as misses. If they are different fingers, give each its `finger`."
        )
    if json:
        show_json(done.results)
        return
    show_table(("figure", "value"), _headlines(done.results))
    say(f"Wrote {' and '.join(map(str, written))}.")


def _headlines(results: dict[str, Any]) -> list[tuple[str, str]]:
    lines = [("prints", f"{results['prints']:,}"), ("refused", f"{len(results['refused']):,}")]
    if pairs := results["verification"]:
        lines.append(("equal error rate", f"{pairs['equal_error']:.2%}"))
        lines.append((f"missed at FMR {pairs['stated_fmr']:.1%}", f"{pairs['missed_at_stated_fmr']:.2%}"))
    else:
        lines.append(("matching", "needs two fingers, and two impressions of one"))
    if searches := results["identification"]:
        lines.append(("missed by identify", f"{searches['missed_by_default']:.2%}"))
        lines.append(("wrong people", f"{searches['wrong_people']:,} of {searches['probes']:,}"))
        lines.append(("strangers matched", f"{searches['strangers_matched']:,} of {searches['probes']:,}"))
    if patterns := results["patterns"]:
        lines.append(("pattern class error", f"{patterns['error'][0]:.2%}"))
    return lines
