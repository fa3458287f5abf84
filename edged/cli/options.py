"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[Path | None, Option("--data", metavar="DIR", help="The gallery's folder.")]
Config = Annotated[Path | None, Option("--config", metavar="FILE", help="A TOML file of settings.")]
Connect = Annotated[str | None, Option("--connect", metavar="ENDPOINT", help="Use the daemon at this endpoint.")]
Key = Annotated[Path | None, Option("--key", metavar="FILE", help="A device's file from `edged keys add`.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler, not on local cores.")]

Subject = Annotated[str, Argument(metavar="SUBJECT", help="The name that the prints are enrolled under.")]
File = Annotated[Path, Argument(metavar="FILE", help="An image, a standard record or raw pixels.")]
Files = Annotated[list[Path], Argument(metavar="FILE...", help="One to ten prints of one person.")]
Limit = Annotated[int | None, Option(help="The most rows to list.")]

Dpi = Annotated[float | None, Option(help="The resolution, where the file states none or a wrong one.")]
Width = Annotated[int | None, Option(help="The width of raw pixels.")]
Height = Annotated[int | None, Option(help="The height of raw pixels.")]
Finger = Annotated[int | None, Option(help="The ISO position, 1 (right thumb) to 10 (left little finger).")]
Mirrored = Annotated[bool | None, Option("--mirrored", help="The sensor flips its image.")]
