"""What the head knows of its fleet: one file, which commands rewrite and the daemon reads again when it changes."""

from functools import cached_property
from pathlib import Path
from typing import Self

from edged.api.errors import NotFoundError
from edged.api.fleet import head_folder
from edged.fleet import sealing
from edged.fleet.charter import Charter
from edged.fleet.documents import Document
from edged.fleet.ticket import Access

TLS_NAME = "broker.edged.invalid"
"""In the certificate of a fleet's own broker, which can thus move to any address."""


class Login(Document):
    user: str
    password: str

    @classmethod
    def new(cls) -> Self:
        return cls(user=sealing.new_token(), password=sealing.new_secret().hex())


class Member(Document):
    """A door. Its secret is in its ticket alone."""

    login: Login
    feed: str
    exchange: bytes
    offline_days: float


class Audience(Document):
    """Doors that follow the same groups share a feed: one stream, and its keys."""

    groups: list[str] | None
    """None is everybody."""
    generation: int = 0
    """Of the key. It rises when one of the doors is revoked."""


class Broker(Document):
    servers: list[str]
    """As doors reach them."""
    replicas: int
    certificate: str | None
    listen: str | None = None
    """None for a site's own cluster."""
    private_key: str | None = None


class Estate(Document):
    """What a promotion keeps."""

    root: bytes
    broker: Broker
    doors: dict[str, Member]
    subscribers: dict[str, Login]
    feeds: dict[str, Audience]
    heads: list[Login]
    """Every head so far, the present one last."""
    term: int

    def access(self, login: Login) -> Access:
        broker = self.broker
        tls_name = TLS_NAME if broker.listen else None
        return Access(servers=broker.servers, certificate=broker.certificate, tls_name=tls_name, **dict(login))


class Registry(Document):
    estate: Estate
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
        access = self.estate.access(self.estate.heads[-1])
        if not (listen := self.estate.broker.listen):
            return access
        host, _, port = listen.rpartition(":")
        host = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
        return access.but(servers=[f"{host}:{port}"])

    @cached_property
    def escrow(self) -> bytes:
        """Kept by each door that follows everybody, which cannot open it."""
        return sealing.seal(self.escrow_key, self.estate.packed(), "escrow")
