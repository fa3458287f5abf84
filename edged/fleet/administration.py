"""Founding a fleet, letting doors in and out, and promotion. All of it works on files, with nothing running."""

import fcntl
import os
import shutil
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from pydantic import Field

from edged.api.durable import publish
from edged.api.errors import BadRequestError, ExistsError, ForbiddenError, NotFoundError
from edged.api.fields import Among, DeviceName
from edged.api.fleet import deposition, door_folder, head_folder, recovery_key
from edged.api.requests import Message
from edged.clock import reading
from edged.fleet import broker, sealing, subjects
from edged.fleet.binding import bind
from edged.fleet.charter import Recovery
from edged.fleet.documents import Document, private_folder
from edged.fleet.lease import Term
from edged.fleet.registry import TLS_NAME, Audience, Broker, Estate, Login, Member, Registry
from edged.fleet.ticket import Subscription, Ticket, address
from edged.gallery.root import require

MOST_REPLICAS = 3


class Joiner(Message):
    name: DeviceName
    groups: Among | None
    offline_days: Annotated[float, Field(gt=0, le=3650)]


def _addresses(texts: Sequence[str], option: str) -> list[str]:
    try:
        return [address(text).replace("*", "0.0.0.0") for text in texts]
    except ValueError as error:
        raise BadRequestError(f"{option}: {error}.", reason="invalid_field") from None


def own_broker(listen: str, addresses: Sequence[str] = ()) -> Broker:
    (listen,) = _addresses([listen], "--listen")
    host, _, port = listen.rpartition(":")
    public = f"{socket.gethostname()}:{port}" if host in ("0.0.0.0", "[::]") else listen
    servers = _addresses(addresses, "--address") or [public]
    certificate, key = broker.self_signed([TLS_NAME, *(server.rpartition(":")[0] for server in servers)])
    return Broker(servers=servers, replicas=1, certificate=certificate, listen=listen, private_key=key)


def site_broker(servers: Sequence[str], authority: Path | None = None, replicas: int | None = None) -> Broker:
    certificate = _certificates(authority) if authority else None
    replicas = replicas or min(len(servers), MOST_REPLICAS)
    return Broker(servers=_addresses(servers, "--server"), replicas=replicas, certificate=certificate)


def _certificates(path: Path) -> str:
    """The file may hold a private key too, which must not travel in every ticket."""
    try:
        listed = x509.load_pem_x509_certificates(path.read_bytes())
    except ValueError:
        raise BadRequestError(f"{path} holds no certificate in PEM form.", reason="file") from None
    return "".join(certificate.public_bytes(Encoding.PEM).decode() for certificate in listed)


def found(data: Path, through: Broker) -> Estate:
    if head_folder(data).exists():
        raise ExistsError(f"{data} is the head of a fleet already. `edged fleet add` adds a door to it.")
    if door_folder(data).exists():
        raise ForbiddenError(f"{data} is a door. `edged fleet promote` makes it the head.", reason="follower")
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    recovery = Recovery.new()
    estate = Estate(root=recovery.root, broker=through, doors={}, subscribers={}, feeds={}, heads=[], term=0)
    registry = _appointed(estate, recovery, 0)
    with _drafted(data, registry) as draft:
        bind(data, {}, draft)
        recovery.write(draft / recovery_key(data).name)
    return registry.estate


def promote(data: Path, recovery: Recovery, listen: str | None = None) -> Estate:
    """Makes a door the head, or gives a head whose secrets may be known new ones."""
    if deposition(data).exists():
        raise ForbiddenError("This head has been replaced, and lacks the changes since.", reason="deposed")
    lease_term = None if head_folder(data).exists() else _standbys_term(data)
    estate = _estate(data, recovery, lease_term)
    if listen and not estate.broker.listen:
        raise BadRequestError("This fleet uses the site's own cluster, so --listen does not apply.")
    if listen:
        estate = estate.but(broker=estate.broker.but(listen=_addresses([listen], "--listen")[0]))
    if lease_term:
        # The lease tells the time too, and has not followed a jump of the clock.
        current = lease_term.advanced(reading.read(), 0)
        registry = _appointed(estate, recovery, current.proved + current.age + current.ahead)
        with _drafted(data, registry) as draft:
            bind(data, {lease_term.epoch: 0}, draft)
    else:
        registry = _appointed(estate, recovery, time.time())
        with _editing(data):
            _save(data, registry)
    return registry.estate


def _standbys_term(data: Path) -> Term:
    if not door_folder(data).exists():
        raise NotFoundError(f"{data} is not a door of any fleet.", reason="fleet")
    term = Term.saved(data)
    if not term or not term.escrow:
        message = "Only a door that follows every group, and has finished loading, can be promoted."
        raise ForbiddenError(message, reason="incomplete")
    require(data)
    return term


def _estate(data: Path, recovery: Recovery, term: Term | None) -> Estate:
    """That of the standby whose lease is `term`, or else the head's."""
    foreign = ForbiddenError("That is the recovery key of another fleet.", reason="recovery_key")
    if not (term and term.escrow):
        estate = Registry.of(data).estate
        if estate.root != recovery.root:
            raise foreign
        return estate
    try:
        return _without(Estate.unpacked(sealing.unseal(recovery.escrow_key, term.escrow, "escrow")), term.door)
    except sealing.ForgedError:
        raise foreign from None


def _appointed(estate: Estate, recovery: Recovery, now: float) -> Registry:
    # Of two doors promoted in turn, neither knows of the other. The clock makes the later one prevail.
    term = max(estate.term + 1, int(now))
    secret = sealing.new_secret()
    estate = estate.but(term=term, heads=[*estate.heads, Login.new()])
    charter = recovery.appoint(secret, term)
    return Registry(estate=estate, charter=charter, secret=secret, escrow_key=recovery.escrow_key)


@contextmanager
def _drafted(data: Path, registry: Registry) -> Iterator[Path]:
    """A running daemon becomes the head when the folder appears, so it appears whole."""
    draft = head_folder(data).with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    private_folder(draft)
    registry.write(draft / Registry.path(data).name)
    broker.write(registry.estate, data, draft)
    yield draft
    publish(draft, head_folder(data))


def adopt(data: Path) -> Estate:
    """Lets the head publish the next gallery that it serves, whoever that lacks."""
    with _editing(data) as registry:
        bind(data, {})
        return registry.estate


def add_door(data: Path, joiner: Joiner, output: Path) -> Estate:
    name, groups, offline_days = joiner.name, joiner.groups, joiner.offline_days
    with _editing(data) as registry:
        estate = registry.estate
        feed = next((feed for feed, audience in estate.feeds.items() if audience.groups == groups), sealing.new_token())
        secret = sealing.new_secret()
        door = Member(login=Login.new(), feed=feed, exchange=sealing.exchange_key(secret), offline_days=offline_days)
        ticket = Ticket(
            **dict(estate.access(door.login)),
            name=name,
            groups=groups,
            offline_days=offline_days,
            feed=feed,
            secret=secret,
            root=estate.root,
            charter=registry.charter,
        )
        estate = estate.but(doors=estate.doors | {name: door}, feeds={feed: Audience(groups=groups)} | estate.feeds)
        return _issue(data, registry, name, estate, ticket, output)


def add_subscriber(data: Path, name: str, output: Path) -> Estate:
    with _editing(data) as registry:
        login = Login.new()
        estate = registry.estate.but(subscribers=registry.estate.subscribers | {name: login})
        subscription = Subscription(
            **dict(estate.access(login)),
            inbox_prefix=subjects.inbox(login.user),
            stream=subjects.EVENT_STREAM,
            subject=subjects.EVENTS,
        )
        return _issue(data, registry, name, estate, subscription, output)


def _issue(data: Path, registry: Registry, name: str, estate: Estate, ticket: Document, output: Path) -> Estate:
    if name in registry.estate.doors | registry.estate.subscribers:
        raise ExistsError(f"{name} is in the fleet. Revoke it first, or choose another name.")
    ticket.write_new(output)
    try:
        _save(data, registry.but(estate=estate))
    except BaseException:
        output.unlink()
        raise
    return estate


def revoke(data: Path, name: str) -> Estate:
    with _editing(data) as registry:
        estate = registry.estate
        if name in estate.doors:
            estate = _without(estate, estate.doors[name].login.user)
        elif name in estate.subscribers:
            estate = estate.but(subscribers={each: login for each, login in estate.subscribers.items() if each != name})
        else:
            raise NotFoundError(f"Nothing named {name} is in the fleet. `edged fleet list` shows what is.")
        _save(data, registry.but(estate=estate))
        return estate


def _without(estate: Estate, user: str) -> Estate:
    """The door's feed gets a key that it does not know, or ends if no other door follows it."""
    doors = {name: door for name, door in estate.doors.items() if door.login.user != user}
    exposed = {door.feed for door in estate.doors.values() if door.login.user == user}
    followed = {door.feed for door in doors.values()}
    feeds = {
        feed: audience.but(generation=audience.generation + (feed in exposed))
        for feed, audience in estate.feeds.items()
        if feed in followed
    }
    return estate.but(doors=doors, feeds=feeds)


@contextmanager
def _editing(data: Path) -> Iterator[Registry]:
    Registry.of(data)
    if deposition(data).exists():
        raise ForbiddenError("This head has been replaced. Run this on the new one.", reason="deposed")
    folder = os.open(head_folder(data), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield Registry.of(data)
    finally:
        os.close(folder)


def _save(data: Path, registry: Registry) -> None:
    # The broker's files come first: if this is cut short, the command can be run again.
    broker.write(registry.estate, data)
    registry.write(Registry.path(data))
    broker.reload(data)
