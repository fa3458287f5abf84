"""The head's registry of its fleet: one file, which commands rewrite and the daemon reads again when it changes."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import AliasChoices, Field, model_validator

from edged.api.errors import NotFoundError
from edged.api.fleet import head_folder
from edged.core import cipher
from edged.fleet.protocol import keys
from edged.fleet.protocol.charter import Charter
from edged.fleet.protocol.documents import Document
from edged.fleet.protocol.messages import Terms
from edged.fleet.protocol.ticket import Access

TLS_NAME = "broker.edged.invalid"
"""The name in the certificate of a fleet's own broker, which can thus move to any address."""
ESCROW = b"escrow"


class Login(Document):
    """A user of the broker. Its name is random, so the broker learns no door's."""

    user: str
    password: str

    @classmethod
    def new(cls) -> Self:
        return cls(user=os.urandom(8).hex(), password=keys.new_secret().hex())


class DoorEntry(Document):
    """A door, as the head knows it. The door's secret is in its ticket alone."""

    login: Login
    exchange: bytes
    terms: Terms


class Broker(Document):
    servers: list[str]
    """The addresses at which doors reach the broker."""
    replicas: int
    """Number of a cluster's nodes that hold the stream of events."""
    certificate: str | None
    listen: str | None = None
    """The address of the fleet's own broker. None for a site's cluster."""
    private_key: str | None = None


class Setup(Document):
    """The part of the registry that a promotion keeps."""

    root: bytes
    broker: Broker
    doors: dict[str, DoorEntry]
    subscribers: dict[str, Login]
    heads: list[Login]
    """The login of every head so far, the present one last."""
    term: int
    promoted_door: str | None = None
    """The name that the present head had as a door."""

    @model_validator(mode="before")
    @classmethod
    def _from_0_2(cls, fields: Any) -> Any:
        """Files from 0.2 list the doors' groups apart, as feeds."""
        if isinstance(fields, dict) and "feeds" in fields:
            for door in fields["doors"].values():
                door["terms"] = door | fields["feeds"][door["feed"]]
        return fields

    def without(self, name: str) -> Self:
        doors = {each: door for each, door in self.doors.items() if each != name}
        return self.but(doors=doors, subscribers={each: at for each, at in self.subscribers.items() if each != name})

    def access(self, login: Login) -> Access:
        broker = self.broker
        tls_name = TLS_NAME if broker.listen else None
        return Access(servers=broker.servers, certificate=broker.certificate, tls_name=tls_name, **dict(login))


class Registry(Document):
    setup: Setup = Field(validation_alias=AliasChoices("setup", "estate"))
    charter: Charter
    secret: bytes
    escrow_key: bytes

    @staticmethod
    def path(data: Path) -> Path:
        return head_folder(data) / "fleet.json"

    @classmethod
    def of(cls, data: Path) -> Self:
        if not head_folder(data).is_dir():
            raise NotFoundError(f"{data} is not the head of a fleet. `edged fleet init` makes it one.", reason="fleet")
        return cls.read(cls.path(data), "a fleet's registry")

    def own_access(self) -> Access:
        access = self.setup.access(self.setup.heads[-1])
        if not (listen := self.setup.broker.listen):
            return access
        host, _, port = listen.rpartition(":")
        host = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
        return access.but(servers=[f"{host}:{port}"])

    @cached_property
    def escrow(self) -> bytes:
        """The setup, encrypted. Each door that holds everybody keeps it, and only the recovery key opens it there."""
        return cipher.encrypt(self.escrow_key, self.setup.packed(), ESCROW)
