"""The commands of a fleet. They work on the head's files, and a running daemon and broker follow at once."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option, Typer

from edged.api.errors import BadRequestError
from edged.api.fleet import Fleet, recovery_key
from edged.api.names import tidied
from edged.cli import options
from edged.cli.output import complain, say, show_json, show_table
from edged.cli.site.spelling import check_groups

if TYPE_CHECKING:
    from edged.fleet.head.registry import Setup

DEFAULT_LISTEN = "0.0.0.0:9749"
OFFLINE_DAYS = 7.0
"""The default lease. It outlasts a holiday's outage, and bounds a removal's delay at a door that is cut off."""
Name = Annotated[str, Argument(metavar="NAME", help="The door's name in the journal.")]
Groups = Annotated[list[str] | None, Option(metavar="NAME", help="A group that it holds. Repeatable.")]
Everybody = Annotated[bool, Option("--everybody", help="It holds everybody, and so can be promoted.")]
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
    from edged.fleet import require_extra
    from edged.fleet.admin import heads
    from edged.fleet.admin.broker import own_broker, site_broker

    require_extra()
    if (listen or address) if server else (ca or replicas):
        raise BadRequestError("Give --listen and --address for a broker here, or --server, --ca and --replicas.")
    broker = site_broker(server, ca, replicas) if server else own_broker(listen or DEFAULT_LISTEN, address or ())
    data, _ = local.files()
    setup = heads.found(data, broker)
    recovery = recovery_key(data.absolute())
    _done(data, setup, "init", None, json, f"Doors will connect to {', '.join(broker.servers)}.", recovery=recovery)
    complain(f"Move {recovery} off this machine. Promoting a door needs it, and whoever has it can take the fleet.")


@app.command()
@options.ungrouped
def add(
    name: Name,
    group: Groups = None,
    everybody: Everybody = False,
    subscriber: Annotated[bool, Option("--subscriber", help="It is no door, but a program that reads events.")] = False,
    offline_days: Annotated[float, Option(help="How long it decides with no word from the head.")] = OFFLINE_DAYS,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="By default NAME.fleet.")] = None,
    *,
    local: options.Local,
    json: options.Json = False,
) -> None:
    """Write the one file that a door needs."""
    from edged.api.requests import validated
    from edged.fleet.admin import members

    if bool(group) + everybody + subscriber != 1:
        raise BadRequestError("Say what it may read: --group NAME, --everybody or --subscriber.")
    door = validated(members.DoorOptions, {"name": name, "groups": group or None, "offline_days": offline_days})
    data, _ = local.files()
    check_groups(local.settings(), door.groups)
    output = output or Path(f"{name}.fleet")
    if subscriber:
        setup = members.add_subscriber(data, name, output)
        told = f"Wrote {output}, with which {name} reads the head's events."
    else:
        setup = members.add_door(data, door, output)
        told = f"Wrote {output}. Move it to the door, and there run: edged serve --follow {output.name}"
    _done(data, setup, "add", name, json, told, file=output)


@app.command()
@options.ungrouped
def update(
    name: Name,
    group: Groups = None,
    everybody: Everybody = False,
    offline_days: Annotated[float | None, Option(help="How long it decides with no word from the head.")] = None,
    *,
    local: options.Local,
    json: options.Json = False,
) -> None:
    """Replace a door's groups or its days offline. It needs no new file and no restart."""
    from edged.fleet.admin import members

    changes: dict[str, object] = {"groups": group or None} if group or everybody else {}
    changes |= {} if offline_days is None else {"offline_days": offline_days}
    if not changes or (group and everybody):
        raise BadRequestError("Say what changes: either --group NAME or --everybody, or --offline-days.")
    data, _ = local.files()
    check_groups(local.settings(), list(map(tidied, group or ())), name)
    setup = members.update_door(data, name, **changes)
    terms = setup.doors[name].terms
    held = "everybody" if terms.groups is None else ", ".join(terms.groups)
    told = f"Once it hears from the head, {name} holds {held}, and decides for {terms.offline_days:g} days alone."
    _done(data, setup, "update", name, json, told, **dict(terms))


@app.command()
@options.ungrouped
def revoke(name: Name, local: options.Local, json: options.Json = False) -> None:
    """Cut a door or a subscriber off."""
    from edged.fleet.admin import members

    data, _ = local.files()
    _done(data, members.revoke(data, name), "revoke", name, json, f"Revoked {name}.", revoked=name)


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
    from edged.fleet.admin import heads
    from edged.fleet.protocol.charter import RecoveryKey

    data, _ = local.files()
    setup = heads.promote(data, RecoveryKey.read(recovery, "a fleet's recovery key"), listen)
    doors = ", ".join(sorted(setup.doors)) or "no doors"
    _done(data, setup, "promote", None, json, f"This is now the head of {doors}.", doors=sorted(setup.doors))
    complain("Changes that the old head had not passed on are missing here, removals and revocations included.")
    complain("It does not know who was removed before it joined, so an old sheet could enrol them again.")


@app.command()
@options.ungrouped
def adopt(local: options.Local, json: options.Json = False) -> None:
    """Have the doors follow the gallery that is here, though it is not the one that they have followed."""
    from edged.fleet.admin import heads

    data, _ = local.files()
    _done(data, heads.adopt(data), "adopt", None, json, "The doors will follow the gallery next served here.")
    complain(
        "They will erase whoever it lacks, and admit whoever it holds. Back up a standby before the daemon starts."
    )


def _done(data: Path, setup: "Setup", verb: str, name: str | None, json: bool, told: str, **fields: object) -> None:
    from edged.fleet.admin.broker import configuration_of
    from edged.service.journal import note

    note(data, f"fleet_{verb}", note=name)
    configuration = configuration_of(data, setup)
    if json:
        shown = {key: str(value) if isinstance(value, Path) else value for key, value in fields.items()}
        show_json({"config": str(configuration), "servers": setup.broker.servers, **shown})
    else:
        say(told)
    if not setup.broker.listen and verb not in ("update", "adopt"):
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
    from edged.fleet.head.door_status import at_rest

    settings = target.settings()
    is_remote = settings.connect or settings.key
    if is_remote or is_served(control_endpoint(settings.data)):
        with reach(settings) as daemon:
            fleet = cast(Fleet, daemon.call("fleet"))
        # A daemon takes a moment to notice `edged fleet init`.
        if is_remote or fleet["role"] != "none":
            return fleet
    return at_rest(settings.data)
