"""The server's key and the list of devices, in the `keys` folder of a gallery.

Each device is one file, named for its public key or for its token's hash. The daemon reads that file for every request,
so there is no cached list that a revocation could miss.
"""

import fcntl
import hashlib
import os
import secrets
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, TypeAlias

from pydantic import ValidationError

from edged.api import endpoints
from edged.api.client import DeviceKey
from edged.api.curve import identity_of, new_key_pair, public_key_of
from edged.api.durable import hand_over, replace_file, sync
from edged.api.errors import BadRequestError, ExistsError, NotFoundError, StorageError
from edged.api.fields import DeviceName
from edged.api.requests import Terms, validated
from edged.service.journal import note
from edged.service.principal import LOCAL, Principal

_EVERY_ADDRESS = ("*", "0.0.0.0", "[::]")
DEFAULT_PORT = 9746
REVOKED = ".revoked"
TOKEN_PREFIX = "edged_"
"""The start of every token, by which a scanner for leaked secrets knows one."""

Credential: TypeAlias = Literal["key", "token"]


class Device(Terms):
    name: DeviceName
    kind: Credential = "key"

    def principal(self, identity: str) -> Principal:
        groups = None if self.groups is None else frozenset(self.groups)
        terms = self.rate, self.dpi, self.mirrored, self.exempt, tuple(self.factors)
        return Principal(self.name, self.role, identity, groups, *terms)


def _read(entry: Path) -> Device | None:
    try:
        return Device.model_validate_json(entry.read_bytes())
    except (OSError, ValidationError):
        return None


def token_identity(token: str) -> str:
    """A token's hash. It has 256 random bits, so a fast hash hides it as well as a slow one."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def public_endpoint(asked: str | None, listen: Sequence[str]) -> str:
    """Where a device is to reach the daemon."""
    listened = next((each for each in listen if each.startswith("tcp://")), f"tcp://*:{DEFAULT_PORT}")
    host, _, port = listened.removeprefix("tcp://").rpartition(":")
    endpoint = asked or (f"tcp://{socket.gethostname()}:{port}" if host in _EVERY_ADDRESS else listened)
    try:
        if not endpoint.startswith("tcp://"):
            raise ValueError("it must be tcp://HOST:PORT")
        if asked and asked.removeprefix("tcp://").rpartition(":")[0] in _EVERY_ADDRESS:
            raise ValueError("a device needs this machine's name or address")
        return endpoints.checked(endpoint)
    except ValueError as error:
        raise BadRequestError(f"The endpoint cannot be {endpoint!r}: {error}.", reason="invalid_field") from None


class Keys:
    """The files of a gallery's keys. Each change is journalled under the name `by`."""

    def __init__(self, data: Path, record: Callable[[str, str, str], None] | None = None) -> None:
        """`record` takes the operation, the device and the note of an event. The default leaves it for the owner."""
        self._record = record or (lambda op, by, text: note(data, op, by, note=text))
        self.data = data
        self.folder = data / "keys"

    def server_pair(self) -> tuple[bytes, bytes]:
        """The public and the secret key in Z85, made on first use."""
        path = self.folder / "server.secret"
        if not path.exists():
            with self._changing():
                if not path.exists():
                    replace_file(path, new_key_pair()[1])
        secret = path.read_bytes().strip()
        try:
            return public_key_of(secret), secret
        except ValueError:
            message = f"{path} is damaged. Put it back, or delete it and give every device a new key file."
            raise StorageError(message, reason="server_key") from None

    def device(self, identity: str) -> Device | None:
        """The device with a key or token. A damaged entry admits nobody."""
        return _read(self._entry(identity))

    def revoked(self, identity: str) -> str | None:
        """The name that a key or token had until it was revoked."""
        device = _read(self._entry(identity).with_suffix(REVOKED))
        return device.name if device else None

    def groups(self, but: str | None = None) -> set[str]:
        """The groups that devices are confined to, apart from the device named `but`."""
        return {group for device in self.devices().values() if device.name != but for group in device.groups or ()}

    def devices(self) -> dict[str, Device]:
        """The devices by identity, in order of name."""
        found = ((path.stem, self.device(path.stem)) for path in self.folder.glob("*.json"))
        return dict(sorted(((identity, device) for identity, device in found if device), key=lambda each: each[1].name))

    def add_key(self, device: Device, endpoint: str, by: str = LOCAL.name) -> DeviceKey:
        public, secret = new_key_pair()
        key = DeviceKey(endpoint, self.server_pair()[0].decode(), public.decode(), secret.decode())
        self._add(identity_of(public), device.model_copy(update={"kind": "key"}), by)
        return key

    def add_token(self, device: Device, by: str = LOCAL.name) -> str:
        token = TOKEN_PREFIX + secrets.token_urlsafe(32)
        self._add(token_identity(token), device.model_copy(update={"kind": "token"}), by)
        return token

    def update(self, name: str, terms: Mapping[str, Any], by: str = LOCAL.name) -> Device:
        with self._changing():
            for identity, listed in self.named(name).items():
                device = validated(Device, {**listed.model_dump(), **terms})
                replace_file(self._entry(identity), device.model_dump_json().encode())
        changes = (f"{term} {_worded(listed, term)} → {_worded(device, term)}" for term in terms)
        self._record("update_key", by, f"{name}: {'; '.join(changes)}")
        return device

    def revoke(self, name: str, by: str = LOCAL.name) -> None:
        identities = self.named(name)
        with self._changing():
            for identity in identities:
                entry = self._entry(identity)
                with suppress(OSError):  # the name is only for the journal, and a full disk must not keep the key
                    entry.replace(entry.with_suffix(REVOKED))
                entry.unlink(missing_ok=True)
        self._record("revoke_key", by, name)

    def _add(self, identity: str, device: Device, by: str) -> None:
        with self._changing():
            if device.name == LOCAL.name:
                raise ExistsError(f"The journal calls this machine's commands {LOCAL.name}. Choose another name.")
            if any(listed.name == device.name for listed in self.devices().values()):
                raise ExistsError(f"A device named {device.name} is listed. Revoke it first, or choose another name.")
            replace_file(self._entry(identity), device.model_dump_json().encode())
        self._record("add_key", by, f"{device.name}: {device.role} {device.kind}")

    def named(self, name: str) -> dict[str, Device]:
        found = {identity: device for identity, device in self.devices().items() if device.name == name}
        if not found:
            message = f"No device named {name} is listed in {self.folder}. `edged keys list` gives the names."
            raise NotFoundError(message, reason="no_device")
        return found

    def _entry(self, identity: str) -> Path:
        return self.folder / f"{identity}.json"

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Takes turns with other processes, or an update could bring back a device that was just revoked."""
        self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        hand_over(self.folder)
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
            sync(self.folder)
        finally:
            os.close(descriptor)


def _worded(device: Device, term: str) -> str:
    value = getattr(device, term)
    if value is None:
        return "everybody" if term == "groups" else "unset"
    return ", ".join(value) if isinstance(value, list | tuple) else str(value).lower()
