"""The configuration of nats-server, which is written from the registry."""

import json
import os
import signal
import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from edged.api.durable import replace_file
from edged.api.errors import BadRequestError
from edged.api.fleet import head_folder
from edged.core.certificates import self_signed
from edged.fleet.head.registry import TLS_NAME, Broker, Setup
from edged.fleet.protocol import topics
from edged.fleet.protocol.documents import private_folder
from edged.fleet.protocol.ticket import address

MOST_REPLICAS = 3
CONFIGURATION = "nats-server.conf"
ACCOUNT = "edged-account.conf"
PROCESS = "nats-server.pid"
HEADING = "# Written by `edged fleet`, which replaces it whenever a door is added or revoked.\n"


def folder_of(data: Path) -> Path:
    """The folder that holds all that the broker needs to see."""
    return head_folder(data.absolute()) / "broker"


def configuration_of(data: Path, setup: Setup) -> Path:
    return folder_of(data) / (CONFIGURATION if setup.broker.listen else ACCOUNT)


def addresses(texts: Sequence[str], option: str) -> list[str]:
    try:
        return [address(text).replace("*", "0.0.0.0") for text in texts]
    except ValueError as error:
        raise BadRequestError(f"{option}: {error}.", reason="invalid_field") from None


def new_certificate(hosts: Iterable[str]) -> tuple[str, str]:
    """A certificate and its key. Doors pin it, so it has no dates that a door's clock could be wrong about."""
    since, until = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)
    certificate, key = self_signed("edged fleet", hosts, since, until)
    return certificate.decode(), key.decode()


def own_broker(listen: str, public: Sequence[str] = ()) -> Broker:
    (listen,) = addresses([listen], "--listen")
    host, _, port = listen.rpartition(":")
    default = f"{socket.gethostname()}:{port}" if host in ("0.0.0.0", "[::]") else listen
    servers = addresses(public, "--address") or [default]
    certificate, key = new_certificate([TLS_NAME, *(server.rpartition(":")[0] for server in servers)])
    return Broker(servers=servers, replicas=1, certificate=certificate, listen=listen, private_key=key)


def site_broker(servers: Sequence[str], authority: Path | None = None, replicas: int | None = None) -> Broker:
    certificate = _certificates(authority) if authority else None
    replicas = replicas or min(len(servers), MOST_REPLICAS)
    return Broker(servers=addresses(servers, "--server"), replicas=replicas, certificate=certificate)


def _certificates(path: Path) -> str:
    """The file's certificates alone. It may hold a private key too, which must not travel in every ticket."""
    try:
        listed = x509.load_pem_x509_certificates(path.read_bytes())
    except ValueError:
        raise BadRequestError(f"{path} holds no certificate in PEM form.", reason="file") from None
    return "".join(certificate.public_bytes(Encoding.PEM).decode() for certificate in listed)


def is_outdated(setup: Setup, data: Path) -> bool:
    with suppress(FileNotFoundError):
        return (folder_of(data) / ACCOUNT).read_bytes() != _account(setup).encode()
    return True


def write(setup: Setup, data: Path, draft: Path | None = None) -> None:
    """Writes the broker's files. `draft` is a folder that is about to become the head's."""
    home = folder_of(data)
    folder = draft / home.name if draft else home
    private_folder(folder)
    replace_file(folder / ACCOUNT, _account(setup).encode())
    broker = setup.broker
    if broker.listen and broker.certificate and broker.private_key:
        replace_file(folder / "certificate.pem", broker.certificate.encode())
        replace_file(folder / "key.pem", broker.private_key.encode())
        replace_file(folder / CONFIGURATION, _configuration(broker.listen, home).encode())


def _account(setup: Setup) -> str:
    *former, head = setup.heads
    users = [(head, topics.of_head())]
    users += [(login, topics.of_old_head()) for login in former]
    users += [(door.login, topics.of_door(door.login.user)) for door in setup.doors.values()]
    users += [(login, topics.of_subscriber(login.user)) for login in setup.subscribers.values()]
    lines = "".join(f"    {json.dumps(dict(login) | {'permissions': allowed})}\n" for login, allowed in users)
    return f"{HEADING}EDGED_{setup.root[:4].hex()} {{\n  jetstream: enabled\n  users: [\n{lines}  ]\n}}\n"


def _configuration(listen: str, home: Path) -> str:
    def quoted(name: str) -> str:
        return json.dumps(str(home / name), ensure_ascii=False)

    return f"""{HEADING}listen: "{listen}"
pid_file: {quoted(PROCESS)}
jetstream {{ store_dir: {quoted("store")} }}
# A small board that is busy starting takes seconds over a handshake.
tls {{ cert_file: {quoted("certificate.pem")}, key_file: {quoted("key.pem")}, timeout: 10 }}
accounts {{
  include "{ACCOUNT}"
}}
"""


def reload(data: Path) -> None:
    """Has a running broker read its users again, which also closes the connections of those who are gone."""
    with suppress(FileNotFoundError, ProcessLookupError, ValueError):
        process = int((folder_of(data) / PROCESS).read_text())
        # A broker that was killed leaves its number behind, for any other process to take.
        if CONFIGURATION.encode() in Path(f"/proc/{process}/cmdline").read_bytes():
            os.kill(process, signal.SIGHUP)
