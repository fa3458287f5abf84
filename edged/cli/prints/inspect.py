"""`edged inspect`: a picture of each stage of a print, or of a match."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from edged.api.errors import BadRequestError
from edged.api.operations import given
from edged.cli import options
from edged.cli.access import naming
from edged.cli.output import say, show_json
from edged.cli.prints.fitted import gallery_basis

SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".tif", ".tiff", ".bmp")


@dataclass(frozen=True)
class Other:
    """What the second file may not say of itself."""

    other_dpi: Annotated[float | None, Option(help="OTHER's resolution.")] = None
    other_width: Annotated[int | None, Option(help="OTHER's width, if it is not --width.")] = None
    other_height: Annotated[int | None, Option(help="OTHER's height, if it is not --height.")] = None
    other_mirrored: Annotated[bool | None, Option("--other-mirrored", help="OTHER's sensor flips its image.")] = None
    other_finger: Annotated[int | None, options.finger_option("OTHER's, if it is not --finger.")] = None

    def fields(self) -> dict[str, Any]:
        return given(**{name.removeprefix("other_"): value for name, value in vars(self).items()})


def inspect(
    file: options.File,
    other: Annotated[Path | None, Argument(metavar="[OTHER]", help="A print to compare it with.")] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="PICTURE", help="A PNG, JPEG, PDF, TIFF or BMP. By default NAME-inspected.png."
        ),
    ] = None,
    watson: Annotated[
        bool, Option("--watson", help="Draw Watson's pipeline: the segmenter, filters and ridge-valley directions.")
    ] = False,
    *,
    capture: options.Capture,
    second: Other,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Draw each stage of a print, or the paired minutiae of two. A refused print is drawn as far as it got."""
    from edged.api.requests import Print, validated
    from edged.engine.prints.captures import decoded, only_capture, template_of
    from edged.engine.prints.probes import blaming
    from edged.engine.stopwatch import Stopwatch
    from edged.jobs.evaluation import inspection

    files = [file, other] if other else [file]
    _require_clear(capture, second.fields(), pair=other is not None, watson=watson)
    fields = capture.read(files)
    fields[-1] |= second.fields()
    output = _writable(output or Path(f"{file.stem}-inspected.png"), files)
    settings = target.settings()
    basis = gallery_basis(settings)
    captures, templates = [], []
    for index, each in enumerate(fields):
        with naming(files), blaming(index):
            print_ = validated(Print, {"default_dpi": settings.dpi, **each})
            captures += [only_capture(print_, Stopwatch())] if other or watson else decoded(print_, Stopwatch())
            if other:
                templates.append(template_of(captures[-1], basis.model, Stopwatch()))
    if other:
        seen = inspection.inspect_pair(captures, templates, basis)
    elif watson:
        seen = inspection.inspect_watson(captures[0])
    elif len(captures) > 1:
        seen = inspection.inspect_fingers(captures, basis)
    else:
        seen = inspection.inspect_print(captures[0], basis)
    seen.picture.save(output)
    if seen.refusal:
        seen.refusal.message += f" {output} shows how far it got."
        raise seen.refusal
    if json:
        show_json({**seen.facts, "output": str(output)})
    else:
        say(f"{seen.summary}. Wrote {output}.")


def _require_clear(first: options.Capture, second: dict[str, Any], *, pair: bool, watson: bool) -> None:
    """A setting that went to the wrong file would show mates as strangers, so none is guessed."""
    if second and not pair:
        raise BadRequestError(f"--other-{next(iter(second))} is for a second file.")
    if pair and watson:
        raise BadRequestError("--watson draws one print.")
    for name in ("dpi", "mirrored"):
        if pair and getattr(first, name) and name not in second:
            raise BadRequestError(
                f"With two files, --{name} could mean either. For both, add --other-{name}. "
                f"For one, name that file second and give only --other-{name}."
            )


def _writable(output: Path, files: list[Path]) -> Path:
    if output.suffix.lower() not in SUFFIXES or not output.parent.is_dir():
        raise BadRequestError(f"--output must be a {', '.join(SUFFIXES)} file in a folder that exists, not {output}.")
    if output.exists() and any(map(output.samefile, files)):
        raise BadRequestError(f"{output} is the print itself. Name another output.")
    return output
