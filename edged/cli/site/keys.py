"""The commands that let devices in and shut them out. They take effect on a running daemon at once."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from edged.api.control import control_endpoint, is_served
from edged.api.errors import BadRequestError, EdgedError
from edged.api.operations import given
from edged.api.settings import Settings
from edged.api.wire import DEFAULT_RATE, Role
from edged.cli import options
from edged.cli.output import complain, new_file, say, show_json, show_table
from edged.cli.site.spelling import ASKING_SECONDS, check_groups

Name = Annotated[str, Argument(metavar="NAME", help="The device's name in the journal.")]

app = Typer(help="Add, list, change and revoke the keys and tokens of devices.", no_args_is_help=True)


@dataclass(frozen=True)
class Terms:
    role: Annotated[Role | None, Option(help="What the device may do and see. A new one is a scanner.")] = None
    group: Annotated[list[str] | None, Option(metavar="NAME", help="Confine it to this group. Repeatable.")] = None
    rate: Annotated[float | None, Option(help=f"The most requests a second. A new one has {DEFAULT_RATE:g}.")] = None
    dpi: Annotated[float | None, Option(help="The resolution of its prints, where they state none.")] = None
    mirrored: Annotated[bool | None, Option("--mirrored/--not-mirrored", help="Its sensor flips the image.")] = None
    exempt: Annotated[
        bool | None, Option("--exempt/--not-exempt", help="Misses do not raise its threshold: for a desk of strangers.")
    ] = None
    factors: options.Factors = None

    def fields(self) -> dict[str, Any]:
        return given(
            **{**vars(self), "group": None, "factors": options.listed(self.factors)},
            groups=options.group_names(self.group or None),
        )


@app.command()
@options.ungrouped
def add(
    name: Name,
    terms: Terms,
    token: Annotated[bool, Option("--token", help="Print a token for HTTP, in place of a key file.")] = False,
    endpoint: Annotated[
        str | None, Option(metavar="tcp://HOST:PORT", help="Where it reaches the daemon. By default from `listen`.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="By default NAME.key.")] = None,
    *,
    local: options.Local,
    json: options.Json = False,
) -> None:
    """Write the one file that a device needs, or print a program's token."""
    from edged.api.requests import validated
    from edged.service.keys import Device, Keys, public_endpoint

    settings = local.settings()
    device = validated(Device, {"name": name, "kind": "token" if token else "key", **terms.fields()})
    check_groups(settings, device.groups)
    keys = Keys(settings.data)
    if token:
        if endpoint or output:
            raise BadRequestError("--endpoint and --output are for a key file. A token is printed.")
        secret = keys.add_token(device)
        if json:
            show_json(device.model_dump() | {"token": secret})
        else:
            say(secret)
            complain(f"That is {name}'s token, as {device.role}. It cannot be shown again.")
        return
    endpoint = public_endpoint(endpoint, settings.listen)
    output = output or Path(f"{name}.key")
    with new_file(output) as file:
        try:
            key = keys.add_key(device, endpoint)
            file.write(key.text())
        except BaseException:
            output.unlink()
            raise
    if json:
        show_json(device.model_dump() | {"file": str(output), "endpoint": endpoint, "public_key": key.public_key})
    else:
        say(f"Wrote {output}, with which {name} reaches {endpoint} as {device.role}.")
        complain("It holds the only copy of the device's secret key: move it to the device.")
    _warn_without_tcp(settings)


def _warn_without_tcp(settings: Settings) -> None:
    from edged.api.client import Client

    if is_served(control := control_endpoint(settings.data)):
        with suppress(EdgedError), Client(control, timeout=ASKING_SECONDS) as daemon:
            if "public_key" not in daemon.info():
                complain("The daemon is not listening on TCP. Start it again with --listen, or the setting `listen`.")


@app.command()
@options.ungrouped
def update(
    name: Name,
    terms: Terms,
    all_groups: Annotated[bool, Option("--all-groups", help="Confine it no longer.")] = False,
    *,
    local: options.Local,
    json: options.Json = False,
) -> None:
    """Change what a device may do. It keeps its key, and whatever is not given here."""
    from edged.service.keys import Keys

    if all_groups and terms.group:
        raise BadRequestError("Give --group or --all-groups, not both.")
    fields = terms.fields() | ({"groups": None} if all_groups else {})
    if not fields:
        raise BadRequestError("Say what to change. `edged keys update --help` lists the options.")
    settings = local.settings()
    check_groups(settings, fields.get("groups"), name)
    device = Keys(settings.data).update(name, fields).model_dump()
    if json:
        show_json(device)
    else:
        _show([device])


@app.command("list")
@options.ungrouped
def list_(local: options.Local, json: options.Json = False) -> None:
    """List the devices that are let in."""
    from edged.service.keys import Keys

    devices = [device.model_dump() for device in Keys(local.settings().data).devices().values()]
    if json:
        show_json({"devices": devices})
    else:
        _show(devices)


def _show(devices: list[dict[str, Any]]) -> None:
    columns = ("name", "kind", "role", "groups", "factors", "rate", "dpi", "mirrored", "exempt")
    show_table(columns, ([_cell(device[column]) for column in columns] for device in devices))


def _cell(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return "" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


@app.command()
@options.ungrouped
def revoke(name: Name, local: options.Local, json: options.Json = False) -> None:
    """Shut a device out, on its open connections too."""
    from edged.service.keys import Keys

    Keys(local.settings().data).revoke(name)
    if json:
        show_json({"revoked": name})
    else:
        say(f"Revoked {name}.")
