"""The commands of a fleet. They work on the head's files, and a running daemon and broker follow at once."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option, Typer

from edged.api.errors import BadRequestError
from edged.api.fleet import Fleet, recovery_key
from edged.cli import options
from edged.cli.output import complain, say, show_json, show_table

if TYPE_CHECKING:
    from edged.fleet.registry import Estate

DEFAULT_LISTEN = "0.0.0.0:9749"
OFFLINE_DAYS = 7.0
"""Outlasts a holiday's outage, and bounds how long a removed person can open a door that is cut off."""
Name = Annotated[str, Argument(metavar="NAME", help="The door's name in the journal.")]
Listen = Annotated[
    str | None, Option(metavar="HOST:PORT", help=f"Where the broker here listens; at first {DEFAULT_LISTEN}.")
]

app = Typer(help="Run doors that follow this gallery and work without it.", no_args_is_help=True)


@app.command()
@options.ungrouped
def init(
    listen: Listen = None,
    address: Annotated[
        list[str] | None, Option(metavar="HOST:PORT", help="Where doors reach it. Repeat it for a standby's address.")
    ] = None,
    server: Annotated[
        list[str] | None, Option(metavar="HOST:PORT", help="Use the site's own NATS cluster. Repeat it for each node.")
    ] = None,
    ca: Annotated[Path | None, Option(metavar="FILE", help="The authority behind that cluster's certificates.")] = None,
    replicas: Annotated[int | None, Option(min=1, max=5, help="Copies in that cluster: one a node, up to 3.")] = None,
    *,
    local: options.Local,
    json: options.Json = False,
) -> None:
    """Make this gallery the head of a fleet, and write the broker's configuration."""
    from edged.fleet import administration, require_extra

    require_extra()
    if (listen or address) if server else (ca or replicas):
        raise BadRequestError("Give --listen and --address for a broker here, or --server, --ca and --replicas.")
    if server:
        broker = administration.site_broker(server, ca, replicas)
    else:
        broker = administration.own_broker(listen or DEFAULT_LISTEN, address or ())
    data, _ = local.files()
    estate = administration.found(data, broker)
    recovery = recovery_key(data.absolute())
    _done(data, estate, "init", None, json, f"Doors will connect to {', '.join(broker.servers)}.", recovery=recovery)
    complain(f"Move {recovery} off this machine. Promoting a door needs it, and whoever has it can take the fleet.")


@app.command()
@options.ungrouped
def add(
    name: Name,
    group: Annotated[list[str] | None, Option(metavar="NAME", help="A group that it holds. Repeatable.")] = None,
    everybody: Annotated[bool, Option("--everybody", help="It holds everybody, and so can be promoted.")] = False,
    subscriber: Annotated[bool, Option("--subscriber", help="It is no door, but a program that reads events.")] = False,
    offline_days: Annotated[float, Option(help="How long it decides with no word from the head.")] = OFFLINE_DAYS,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="By default NAME.fleet.")] = None,
    *,
    local: options.Local,
    json: options.Json = False,
) -> None:
    """Write the one file that a door needs."""
    from edged.api.requests import validated
    from edged.fleet import administration

    if bool(group) + everybody + subscriber != 1:
        raise BadRequestError("Say what it may read: --group NAME, --everybody or --subscriber.")
    joiner = validated(administration.Joiner, {"name": name, "groups": group or None, "offline_days": offline_days})
    data, _ = local.files()
    output = output or Path(f"{name}.fleet")
    if subscriber:
        estate = administration.add_subscriber(data, name, output)
        told = f"Wrote {output}, with which {name} reads the head's events."
    else:
        estate = administration.add_door(data, joiner, output)
        told = f"Wrote {output}. Move it to the door, and there run: edged serve --follow {output.name}"
    _done(data, estate, "add", name, json, told, file=output)


@app.command()
@options.ungrouped
def revoke(name: Name, local: options.Local, json: options.Json = False) -> None:
    """Cut a door off, and change the key that it knew."""
    from edged.fleet import administration

    data, _ = local.files()
    _done(data, administration.revoke(data, name), "revoke", name, json, f"Revoked {name}.", revoked=name)


@app.command()
@options.ungrouped
def promote(
    recovery: Annotated[Path, Option(metavar="FILE", help="The recovery key from `edged fleet init`.")],
    listen: Listen = None,
    *,
    local: options.Local,
    json: options.Json = False,
) -> None:
    """Make this door the head, in place of one that is lost."""
    from edged.fleet import administration
    from edged.fleet.charter import Recovery

    data, _ = local.files()
    estate = administration.promote(data, Recovery.read(recovery, "a fleet's recovery key"), listen)
    doors = ", ".join(sorted(estate.doors)) or "no doors"
    _done(data, estate, "promote", None, json, f"This is now the head of {doors}.", doors=sorted(estate.doors))
    complain("Changes that the old head had not passed on are missing here, removals and revocations included.")
    complain("It does not know who was removed before it joined, so an old sheet could enrol them again.")


@app.command()
@options.ungrouped
def adopt(local: options.Local, json: options.Json = False) -> None:
    """Have the doors follow the gallery that is here, though it is not the one that they have followed."""
    from edged.fleet import administration

    data, _ = local.files()
    _done(data, administration.adopt(data), "adopt", None, json, "The doors will follow the gallery next served here.")
    complain(
        "They will erase whoever it lacks, and admit whoever it holds. Back up a standby before the daemon starts."
    )


def _done(data: Path, estate: "Estate", verb: str, name: str | None, json: bool, told: str, **fields: object) -> None:
    from edged.fleet.broker import configuration_of
    from edged.service.journal import note

    note(data, f"fleet_{verb}", note=name)
    configuration = configuration_of(data, estate)
    if json:
        shown = {key: str(value) if isinstance(value, Path) else value for key, value in fields.items()}
        show_json({"config": str(configuration), "servers": estate.broker.servers, **shown})
    else:
        say(told)
    if not estate.broker.listen:
        complain(f"Copy {configuration} to each node, include it in `accounts`, and reload the node.")
    elif verb in ("init", "promote") and not json:
        say(f"Start the broker: systemctl enable --now edged-broker, or nats-server -c {configuration}")


@app.command("list")
@options.ungrouped
def list_(target: options.Target, json: options.Json = False) -> None:
    """Show each door's lag, and when it was last heard."""
    fleet = _fleet(target)
    if json:
        return show_json(fleet)
    rows = [
        [
            door["name"],
            "everybody" if door["groups"] is None else ", ".join(door["groups"]),
            door["state"],
            "" if door["lag_seconds"] is None else f"{door['lag_seconds']:,.0f} s",
            _local_time(door["last_heard"]),
            *("" if value is None else value for value in (door["subjects"], door["version"], door["problem"])),
        ]
        for door in fleet["doors"]
    ]
    rows += [[name, "", "subscriber", *[""] * 5] for name in fleet["subscribers"]]
    show_table(["name", "groups", "state", "lag", "last heard", "subjects", "version", "problem"], rows)
    if fleet["problem"] and fleet["problem"] not in (door["problem"] for door in fleet["doors"]):
        complain(fleet["problem"])
    if (recovery := recovery_key(target.settings().data)).exists():
        complain(f"{recovery} is still on the head, and would be lost with it. Move it off this machine.")


def _local_time(time: str | None) -> str:
    from datetime import datetime

    return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M:%S}" if time else "never"


def _fleet(target: options.Target) -> Fleet:
    from edged.api.control import control_endpoint, is_served
    from edged.cli.access import reach
    from edged.fleet.sightings import at_rest

    settings = target.settings()
    is_remote = settings.connect or settings.key
    if is_remote or is_served(control_endpoint(settings.data)):
        with reach(settings) as daemon:
            fleet = cast(Fleet, daemon.call("fleet"))
        # A daemon takes a moment to notice `edged fleet init`.
        if is_remote or fleet["role"] != "none":
            return fleet
    return at_rest(settings.data)
