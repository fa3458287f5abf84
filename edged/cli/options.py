"""The options that several commands share, alone or in groups."""

import functools
import inspect
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from edged.api.errors import BadRequestError
from edged.api.operations import given, print_fields
from edged.api.settings import Settings
from edged.formats.sheets import cells
from edged.formats.sheets.dates import Order

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler, not on local cores.")]

Subject = Annotated[str, Argument(metavar="SUBJECT", help="The name that the prints are enrolled under.")]
File = Annotated[Path, Argument(metavar="FILE", help="An image, a standard record or raw pixels.")]
Files = Annotated[list[Path], Argument(metavar="FILE...", help="One to ten prints of one person.")]
Limit = Annotated[int | None, Option(help="The most rows to list.")]
Among = Annotated[
    list[str] | None, Option("--group", metavar="NAME", help="Compare only this group's members. It may be repeated.")
]
AllowDuplicate = Annotated[
    bool, Option("--allow-duplicate", help="Accept a finger that is enrolled under another name.")
]
RemovedToo = Annotated[bool, Option("--removed-too", help="Bring back subjects and prints that were removed here.")]
Reinstate = Annotated[
    bool, Option("--reinstate", help="Give back groups and dates that were withdrawn here, and end suspensions.")
]
MinQuality = Annotated[int | None, Option(min=0, max=100, help="Refuse a print of lower quality.")]
DateOrder = Annotated[Order | None, Option(help="How to read a date such as 03/04/2027.")]
Factors = Annotated[
    list[str] | None,
    Option("--factors", metavar="COMBINATIONS", help="What is accepted, such as finger,card+pin. At first a finger."),
]


def listed(typed: list[str] | None) -> list[str] | None:
    """From an option that may be repeated, and may list several with commas."""
    return [each for text in typed for each in text.split(",")] if typed else None


def group_names(typed: list[str] | None) -> list[str] | None:
    """From an option that may be repeated, and may list several with commas."""
    return None if typed is None else cells.groups(",".join(typed))


def finger_option(purpose: str) -> Any:
    read, expected = cells.PRINT_CELLS["finger"]

    def position(typed: str) -> int:
        try:
            return int(read(typed))
        except ValueError:
            raise BadParameter(f"it must be {expected}.") from None

    names = "An ISO position, 1 (right thumb) to 10 (left little finger), or a name such as right-index."
    return Option(parser=position, metavar="POSITION", help=f"{purpose} {names}")


@dataclass(frozen=True)
class Local:
    """Names a gallery on this machine."""

    data: Annotated[Path | None, Option("--data", metavar="DIR", help="The gallery's folder.")] = None
    config: Annotated[Path | None, Option("--config", metavar="FILE", help="A TOML file of settings.")] = None
    gallery_key: Annotated[Path | None, Option(metavar="FILE", help="The key of an encrypted gallery.")] = None

    def settings(self, **flags: Any) -> Settings:
        return Settings.load(**vars(self), **flags)

    def files(self) -> tuple[Path, Path | None]:
        """The folder and its key, for commands that read the files, which a remote daemon does not hand out."""
        settings = self.settings()
        if settings.connect:
            raise BadRequestError(
                "This command reads the gallery's files. Run it on the daemon's machine, with --data."
            )
        return settings.data, settings.gallery_key


@dataclass(frozen=True)
class Target(Local):
    """Names a gallery here or behind a daemon."""

    connect: Annotated[str | None, Option(metavar="ENDPOINT", help="Use the daemon at this endpoint.")] = None
    key: Annotated[Path | None, Option(metavar="FILE", help="A device's file from `edged keys add`.")] = None


@dataclass(frozen=True)
class Sensor:
    """What a print's file may not say of itself."""

    dpi: Annotated[float | None, Option(help="The resolution, where the file states none or a wrong one.")] = None
    width: Annotated[int | None, Option(help="The width of raw pixels.")] = None
    height: Annotated[int | None, Option(help="The height of raw pixels.")] = None
    mirrored: Annotated[bool | None, Option("--mirrored", help="The sensor flips its image.")] = None

    def read(self, files: Sequence[Path]) -> list[dict[str, Any]]:
        return [print_fields(file) | given(**vars(self)) for file in files]

    def defaults(self, settings: Settings) -> dict[str, Any]:
        """For prints that this process extracts itself, where no daemon fills in the configured resolution."""
        return {"default_dpi": settings.dpi, **given(**vars(self))}


@dataclass(frozen=True)
class Capture(Sensor):
    finger: Annotated[int | None, finger_option("The finger, or 13 to 15 for a slap.")] = None


def _use_zone(zone: str) -> None:
    """Makes the site's zone this process's, in which commands and the console read and show times."""
    from importlib import resources

    os.environ["TZ"] = f":{resources.files('tzdata') / 'zoneinfo' / zone}"
    time.tzset()


def ungrouped(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer must see it: each field of a parameter that is a dataclass becomes an option."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {each.name: each.annotation for each in own if is_dataclass(each.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{member: values.pop(member) for member in members[name]})
            if isinstance(values[name], Local) and (zone := values[name].settings().timezone):
                _use_zone(zone)
        command(**values)

    flat = [member for each in own for member in members.get(each.name, {each.name: each}).values()]
    run.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run
