"""Adding, updating and revoking the doors and subscribers of a fleet."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from edged.api.errors import ExistsError, NotFoundError
from edged.api.fields import Among, DeviceName
from edged.api.requests import Message, validated
from edged.fleet.admin.editing import editing, save
from edged.fleet.head.registry import DoorEntry, Login, Registry, Setup
from edged.fleet.protocol import keys, topics
from edged.fleet.protocol.documents import Document
from edged.fleet.protocol.messages import Terms
from edged.fleet.protocol.ticket import Subscription, Ticket


class DoorOptions(Message):
    """What an operator gives for a door."""

    name: DeviceName
    groups: Among | None
    offline_days: Annotated[float, Field(gt=0, le=3650)]

    @property
    def terms(self) -> Terms:
        return Terms(groups=self.groups, offline_days=self.offline_days)


def add_door(data: Path, options: DoorOptions, output: Path) -> Setup:
    with editing(data) as registry:
        setup, secret = registry.setup, keys.new_secret()
        door = DoorEntry(login=Login.new(), exchange=keys.exchange_key(secret), terms=options.terms)
        access = setup.access(door.login)
        ticket = Ticket(**dict(access), **dict(options), secret=secret, root=setup.root, charter=registry.charter)
        return _issue(data, registry, options.name, setup.but(doors=setup.doors | {options.name: door}), ticket, output)


def add_subscriber(data: Path, name: str, output: Path) -> Setup:
    with editing(data) as registry:
        login = Login.new()
        setup = registry.setup.but(subscribers=registry.setup.subscribers | {name: login})
        subscription = Subscription(
            **dict(setup.access(login)),
            inbox_prefix=topics.inbox(login.user),
            stream=topics.EVENT_STREAM,
            subject=topics.EVENTS,
        )
        return _issue(data, registry, name, setup, subscription, output)


def _issue(data: Path, registry: Registry, name: str, setup: Setup, ticket: Document, output: Path) -> Setup:
    if name in registry.setup.doors | registry.setup.subscribers:
        raise ExistsError(f"{name} is in the fleet. Revoke it first, or choose another name.")
    ticket.write_new(output)
    try:
        save(data, registry.but(setup=setup))
    except BaseException:
        output.unlink()
        raise
    return setup


def update_door(data: Path, name: str, **changes: object) -> Setup:
    """Changes a door's `groups` or `offline_days`. The broker knows neither, so its files stay as they are."""
    with editing(data) as registry:
        setup = registry.setup
        if not (door := setup.doors.get(name)):
            raise NotFoundError(f"No door named {name} is in the fleet. `edged fleet list` shows which are.")
        options = validated(DoorOptions, {"name": name, **dict(door.terms), **changes})
        setup = setup.but(doors=setup.doors | {name: door.but(terms=options.terms)})
        registry.but(setup=setup).write(Registry.path(data))
        return setup


def revoke(data: Path, name: str) -> Setup:
    with editing(data) as registry:
        setup = registry.setup
        if name not in setup.doors | setup.subscribers:
            raise NotFoundError(f"Nothing named {name} is in the fleet. `edged fleet list` shows what is.")
        setup = setup.without(name)
        save(data, registry.but(setup=setup))
        return setup
