"""The one file that a door or a subscriber needs."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from edged.fleet.protocol.charter import Charter
from edged.fleet.protocol.documents import Document


def address(text: str) -> str:
    text = text.removeprefix("nats://").removeprefix("tls://")
    found = re.fullmatch(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+|\*):(\d{1,5})", text, re.ASCII)
    if not found or not 0 < int(found[2]) < 2**16:
        raise ValueError(f"{text!r} is not HOST:PORT")
    return text


class Access(Document):
    """The addresses and credentials by which a user reaches the broker."""

    servers: Annotated[list[Annotated[str, AfterValidator(address)]], Field(min_length=1)]
    user: str
    password: str
    certificate: str | None
    """The certificate to trust in place of the system's authorities."""
    tls_name: str | None
    """The name to expect in the broker's certificate in place of its host's name."""


class Subscription(Access):
    inbox_prefix: str
    stream: str
    subject: str


class Ticket(Access):
    """A door's file. Its groups and days hold until the head gives others."""

    name: str
    groups: list[str] | None
    offline_days: Annotated[float, Field(gt=0)]
    secret: bytes
    root: bytes
    charter: Charter
