"""Settings, from flags, then EDGED_* variables, then a TOML file. docs/configuration.md lists them.

Every command reads them, so they are checked without pydantic, which would take a third of a command's start-up time.
"""

import os
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from edged.api import endpoints
from edged.api.errors import BadRequestError
from edged.api.wire import DEFAULT_FMR, DEFAULT_FPIR, LEAST_DPI, MOST_DPI

SYSTEM_FILE = Path("/etc/edged/edged.toml")


def _user_gallery() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "edged")


@dataclass(frozen=True)
class Settings:
    data: Path = field(default_factory=_user_gallery)
    connect: str | None = None
    key: Path | None = None
    listen: tuple[str, ...] = ()
    metrics: str = "127.0.0.1:9747"
    workers: int | None = None
    """Number of workers, by default one a core."""
    queue: int = 64
    """Most waiting requests: under a second of work on a small gallery, and one from each of a site's scanners."""
    dpi: float = 500
    fpir: float = DEFAULT_FPIR
    fmr: float = DEFAULT_FMR
    gallery_key: Path | None = None
    journal_days: float = 90
    journal_megabytes: int = 2048
    """Greatest size of the journal. The default holds about seventeen million events."""
    http: str | None = None
    http_certificate: Path | None = None
    http_key: Path | None = None
    http_hosts: tuple[str, ...] = ()
    follow: Path | None = None
    timezone: str | None = None
    """The site's zone, for groups' hours and typed times. By default a fleet's head's, or else the machine's."""

    @classmethod
    def load(cls, config: Path | None = None, **flags: Any) -> Self:
        """A flag that is None was not given."""
        config = config or _default_file()
        variables = {name: os.environ.get(f"EDGED_{name.upper()}") or None for name in _READERS}
        values = _file_values(config) if config else {}
        values |= _checked(variables, lambda name: f"EDGED_{name.upper()}")
        values |= _checked(flags, lambda name: f"--{name.replace('_', '-')}")
        if flags.get("data") and not (flags.get("connect") or flags.get("key")):
            # A gallery named on the command line outranks a remote one from the environment.
            values |= {"connect": None, "key": None}
        return cls(**values)


def _default_file() -> Path | None:
    if named := os.environ.get("EDGED_CONFIG"):
        return Path(named)
    return SYSTEM_FILE if SYSTEM_FILE.exists() else None


def _file_values(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BadRequestError(f"Cannot read the settings in {path}: {error}", reason="settings") from None
    if unknown := values.keys() - _READERS.keys():
        message = f"{path} has no setting {min(unknown)!r}. The settings are {', '.join(_READERS)}."
        raise BadRequestError(message, reason="settings")
    checked = _checked(values, lambda name: f"{name} in {path}")
    return {name: path.parent / value if isinstance(value, Path) else value for name, value in checked.items()}


def _checked(values: dict[str, Any], origin: Callable[[str], str]) -> dict[str, Any]:
    checked = {}
    for name, value in values.items():
        if value is not None:
            try:
                checked[name] = _READERS[name](value)
            except (TypeError, ValueError) as error:
                shown = value[0] if isinstance(value, list) and len(value) == 1 and name == "listen" else value
                raise BadRequestError(f"{origin(name)} cannot be {shown!r}: {error}.", reason="settings") from None
    return checked


def _path(value: str | Path) -> Path:
    if value == "":
        raise ValueError("an empty path would mean the folder that it starts from")
    return Path(value).expanduser()


def _between(kind: Callable[[str], float], least: float, most: float) -> Callable[[object], float]:
    def read(value: object) -> float:
        number = kind(str(value))
        if not least <= number <= most:
            raise ValueError(f"it must be from {least:g} to {most:g}")
        return number

    return read


def _words(value: str | list[str]) -> tuple[str, ...]:
    listed = value.replace(",", " ").split() if isinstance(value, str) else value
    return tuple(dict.fromkeys(map(str, listed)))


def _endpoints(value: str | list[str]) -> tuple[str, ...]:
    return tuple(endpoints.checked(each, listening=True) for each in _words(value))


def _address(value: object) -> str:
    if value != "off":
        endpoints.host_and_port(str(value), listening=True)
    return str(value)


def _zone(name: str) -> str:
    from importlib import resources

    if name not in (resources.files("tzdata") / "zones").read_text().split():
        raise ValueError("it must be the name of a zone, such as Europe/Berlin")
    return name


_READERS: dict[str, Callable[[Any], Any]] = {
    "data": _path,
    "connect": endpoints.checked,
    "key": _path,
    "listen": _endpoints,
    "metrics": _address,
    "workers": _between(int, 1, 256),
    "queue": _between(int, 1, 10_000),
    "dpi": _between(float, LEAST_DPI, MOST_DPI),
    "fpir": _between(float, 1e-15, 0.5),
    "fmr": _between(float, 1e-15, 0.5),
    "gallery_key": _path,
    "journal_days": _between(float, 1, 36_500),
    "journal_megabytes": _between(int, 1, 2**20),
    "http": lambda value: None if value == "off" else _address(value),
    "http_certificate": _path,
    "http_key": _path,
    "http_hosts": _words,
    "follow": _path,
    "timezone": _zone,
}
