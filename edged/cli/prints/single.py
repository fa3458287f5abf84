"""The commands that look at one print. They need no gallery, but use its fitted classifier where there is one."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from edged.api.errors import BadRequestError, NotFoundError
from edged.api.operations import Operations
from edged.api.settings import Settings
from edged.api.wire import Filter
from edged.cli import options
from edged.cli.access import naming, reach
from edged.cli.output import PATTERNS, say, show_json, show_table


def classify(
    file: options.File,
    *,
    sensor: options.Sensor,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Name a print's pattern class."""
    (probe,) = sensor.read([file])
    with any_gallery(target.settings()) as gallery, naming([file]):
        reply = gallery.classify(probe)
    if json:
        show_json(reply)
        return
    doubt = " (rejected: too uncertain to rely on)" if reply["rejected"] else ""
    say(f"{reply['pattern']}, {PATTERNS[reply['pattern']]}{doubt}")
    show_table(("class", "posterior"), ((PATTERNS[name], f"{share:.3f}") for name, share in reply["posterior"].items()))


def enhance(
    file: options.File,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="PNG", help="By default NAME-enhanced.png, in this folder.")
    ] = None,
    filter: Annotated[Filter | None, Option(help="By default contextual.")] = None,
    *,
    sensor: options.Sensor,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Write a print with its ridges cleaned up."""
    (probe,) = sensor.read([file])
    output = output or Path(f"{file.stem}-enhanced.png")
    if output.exists() and output.samefile(file):
        raise BadRequestError(f"{output} is the print itself. Name another output.")
    with any_gallery(target.settings()) as gallery, naming([file]):
        output.write_bytes(gallery.enhance(probe, filter=filter)["image"])
    if json:
        show_json({"output": str(output)})
    else:
        say(f"Wrote {output}.")


@contextmanager
def any_gallery(settings: Settings) -> Iterator[Operations]:
    with ExitStack() as stack:
        try:
            gallery = reach(settings)
        except NotFoundError:
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix="edged-")))
            gallery = reach(replace(settings, data=scratch), create=True)
        yield stack.enter_context(gallery)
