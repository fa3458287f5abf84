"""The configuration of nats-server, which is written from the registry."""

import ipaddress
import json
import os
import signal
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from edged.api.fleet import head_folder
from edged.fleet import subjects
from edged.fleet.documents import private_folder, replace_file
from edged.fleet.registry import Estate

CONFIGURATION = "nats-server.conf"
ACCOUNT = "edged-account.conf"
PROCESS = "nats-server.pid"
HEADING = "# Written by `edged fleet`, which replaces it whenever a door is added or revoked.\n"


def folder_of(data: Path) -> Path:
    """All that the broker needs to see."""
    return head_folder(data.absolute()) / "broker"


def configuration_of(data: Path, estate: Estate) -> Path:
    return folder_of(data) / (CONFIGURATION if estate.broker.listen else ACCOUNT)


def self_signed(hosts: Iterable[str]) -> tuple[str, str]:
    """A certificate and its key. Doors pin it, so it has no dates that a door's clock could be wrong about."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "edged fleet")])
    since, until = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)
    draft = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), since, until)
    draft = draft.add_extension(x509.SubjectAlternativeName(map(_general_name, hosts)), critical=False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return draft.sign(key, hashes.SHA256()).public_bytes(pem).decode(), private.decode()


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host.strip("[]")))
    except ValueError:
        return x509.DNSName(host)


def write(estate: Estate, data: Path, draft: Path | None = None) -> None:
    """`draft` is a folder that is about to become the head's."""
    home = folder_of(data)
    folder = draft / home.name if draft else home
    private_folder(folder)
    replace_file(folder / ACCOUNT, _account(estate))
    broker = estate.broker
    if broker.listen and broker.certificate and broker.private_key:
        replace_file(folder / "certificate.pem", broker.certificate)
        replace_file(folder / "key.pem", broker.private_key)
        replace_file(folder / CONFIGURATION, _configuration(broker.listen, home))


def _account(estate: Estate) -> str:
    *former, head = estate.heads
    users = [(head, subjects.of_head())]
    users += [(login, subjects.of_former_head()) for login in former]
    users += [(door.login, subjects.of_door(door.login.user, door.feed)) for door in estate.doors.values()]
    users += [(login, subjects.of_subscriber(login.user)) for login in estate.subscribers.values()]
    lines = "".join(f"    {json.dumps(dict(login) | {'permissions': allowed})}\n" for login, allowed in users)
    return f"{HEADING}EDGED_{estate.root[:4].hex()} {{\n  jetstream: enabled\n  users: [\n{lines}  ]\n}}\n"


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
