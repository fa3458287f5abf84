"""`edged inspect`: a picture of each stage of a print, or of a match."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edged.api.errors import BadRequestError
from edged.cli import options
from edged.cli.access import naming
from edged.cli.fitted import gallery_basis
from edged.cli.output import say, show_json


def inspect(
    file: options.File,
    other: Annotated[Path | None, Argument(metavar="[OTHER]", help="A print to compare it with.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="PNG", help="By default NAME-inspected.png, in this folder.")
    ] = None,
    *,
    capture: options.Capture,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Draw each stage of a print, or the paired minutiae of two. A refused print is drawn as far as it got."""
    from edged.api.requests import Print, validated
    from edged.engine.probes import blaming, only_capture, template_of
    from edged.engine.stopwatch import Stopwatch
    from edged.jobs.evaluation.inspection import inspect_pair, inspect_print

    files = [file, other] if other else [file]
    prints = capture.read(files)
    output = output or Path(f"{file.stem}-inspected.png")
    if output.exists() and any(map(output.samefile, files)):
        raise BadRequestError(f"{output} is the print itself. Name another output.")
    settings = target.settings()
    basis = gallery_basis(settings)
    captures = []
    templates = []
    for index, fields in enumerate(prints):
        with naming(files), blaming(index):
            captures.append(only_capture(validated(Print, {"default_dpi": settings.dpi, **fields}), Stopwatch()))
            if other:
                templates.append(template_of(captures[-1], basis.model, Stopwatch()))
    inspection = inspect_pair(captures, templates, basis) if other else inspect_print(captures[0], basis)
    inspection.picture.save(output, "PNG")
    if inspection.refusal:
        inspection.refusal.message += f" {output} shows how far it got."
        raise inspection.refusal
    if json:
        show_json({**inspection.facts, "output": str(output)})
    else:
        say(f"{inspection.summary}. Wrote {output}.")
