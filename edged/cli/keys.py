"""The commands that let devices in and shut them out. They take effect on a running daemon at once."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from edged.api.errors import BadRequestError, ExistsError
from edged.api.settings import Settings
from edged.api.wire import DEFAULT_RATE, Role
from edged.cli import options
from edged.cli.output import complain, say, show_json, show_table

DEFAULT_PORT = 9746
Name = Annotated[str, Argument(metavar="NAME", help="The device's name in the log.")]

app = Typer(help="Add, list and revoke the keys of devices.", no_args_is_help=True)


@app.command()
@options.ungrouped
def add(
    name: Name,
    role: Annotated[Role, Option(help="What the device may do and see.")] = "scanner",
    rate: Annotated[float, Option(help="The most requests a second.")] = DEFAULT_RATE,
    dpi: Annotated[float | None, Option(help="The resolution of its prints, where they state none.")] = None,
    mirrored: Annotated[bool, Option("--mirrored", help="Its sensor flips the image.")] = False,
    endpoint: Annotated[
        str | None, Option(metavar="tcp://HOST:PORT", help="Where it reaches the daemon. By default from `listen`.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="By default NAME.key.")] = None,
    *,
    local: options.Local,
    json: options.Json = False,
) -> None:
    """Write the one file that a device needs."""
    import zmq

    from edged.api.client import DeviceKey
    from edged.api.requests import validated
    from edged.service.keys import Device, Keys

    settings = local.settings()
    device = validated(Device, {"name": name, "role": role, "rate": rate, "dpi": dpi, "mirrored": mirrored})
    endpoint = endpoint or _public_endpoint(settings)
    if not endpoint.startswith("tcp://") or not endpoint.isprintable() or set(endpoint) & set(' "\\'):
        raise BadRequestError("--endpoint must be tcp://HOST:PORT.")
    keys = Keys(settings.data)
    public, secret = zmq.curve_keypair()
    key = DeviceKey(endpoint, keys.server_pair()[0].decode(), public.decode(), secret.decode())
    output = output or Path(f"{name}.key")
    _write_new(output, key.text())
    try:
        keys.add(device, public)
    except BaseException:
        output.unlink()
        raise
    if json:
        show_json(device.model_dump() | {"file": str(output), "endpoint": endpoint, "public_key": key.public_key})
    else:
        say(f"Wrote {output}, with which {name} reaches {endpoint} as {role}.")
        complain("It holds the only copy of the device's secret key: move it to the device.")


def _public_endpoint(settings: Settings) -> str:
    import socket

    listened = next((each for each in settings.listen if each.startswith("tcp://")), f"tcp://*:{DEFAULT_PORT}")
    host, _, port = listened.removeprefix("tcp://").rpartition(":")
    return f"tcp://{socket.gethostname()}:{port}" if host in ("*", "0.0.0.0", "[::]") else listened


def _write_new(path: Path, text: str) -> None:
    try:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise ExistsError(f"{path} exists. Move it, or name another file with --output.") from None


@app.command("list")
@options.ungrouped
def list_(local: options.Local, json: options.Json = False) -> None:
    """List the devices that are let in."""
    from edged.service.keys import Device, Keys

    listed = Keys(local.settings().data).devices().values()
    devices = [device.model_dump() for device in sorted(listed, key=lambda device: device.name)]
    if json:
        show_json({"devices": devices})
    else:
        rows = ([_cell(value) for value in device.values()] for device in devices)
        show_table(list(Device.model_fields), rows)


def _cell(value: object) -> str:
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
