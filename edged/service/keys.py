"""The server's key and the list of devices, in the `keys` folder of a gallery.

Each device is one file named for its public key. The daemon reads that file for every request, so there is no cached
list that a revocation could miss.
"""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import zmq
from pydantic import Field, ValidationError
from zmq.utils import z85

from edged.api.errors import ExistsError, NotFoundError, StorageError
from edged.api.requests import Dpi, Message
from edged.api.wire import DEFAULT_RATE, Role


class Device(Message):
    name: Annotated[str, Field(pattern=r"^\w[\w.-]{0,63}$")]
    role: Role = "scanner"
    rate: Annotated[float, Field(gt=0)] = DEFAULT_RATE
    """Requests a second."""
    dpi: Dpi | None = None
    mirrored: bool = False


class Keys:
    def __init__(self, data: Path) -> None:
        self.data = data
        self.folder = data / "keys"

    def server_pair(self) -> tuple[bytes, bytes]:
        """The public and the secret key in Z85, made on first use."""
        path = self.folder / "server.secret"
        if not path.exists():
            with suppress(FileExistsError):
                self._create(path, zmq.curve_keypair()[1])
        secret = path.read_bytes().strip()
        try:
            return zmq.curve_public(secret), secret
        except (ValueError, zmq.ZMQError):
            message = f"{path} is damaged. Put it back, or delete it and give every device a new key file."
            raise StorageError(message, reason="server_key") from None

    def device(self, identity: str) -> Device | None:
        """The device whose public key is `identity` in hexadecimal. A damaged entry admits nobody."""
        try:
            return Device.model_validate_json(self._entry(identity).read_bytes())
        except (OSError, ValidationError):
            return None

    def devices(self) -> dict[str, Device]:
        found = ((path.stem, self.device(path.stem)) for path in self.folder.glob("*.json"))
        return {identity: device for identity, device in found if device}

    def add(self, device: Device, public_key: bytes) -> None:
        if any(listed.name == device.name for listed in self.devices().values()):
            raise ExistsError(f"A device named {device.name} is listed. Revoke it first, or choose another name.")
        self._create(self._entry(z85.decode(public_key).hex()), device.model_dump_json().encode())

    def revoke(self, name: str) -> None:
        identities = [identity for identity, device in self.devices().items() if device.name == name]
        if not identities:
            raise NotFoundError(f"No device named {name} is listed in {self.folder}.")
        for identity in identities:
            self._entry(identity).unlink()
        self._sync()

    def _entry(self, identity: str) -> Path:
        return self.folder / f"{identity}.json"

    def _create(self, path: Path, content: bytes) -> None:
        """Makes a private file, whole or not at all. What root makes goes to the gallery's owner, the daemon's user."""
        self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self.folder) as file:
            file.write(content)
            file.flush()
            if os.geteuid() == 0:
                owner = self.data.stat()
                os.lchown(self.folder, owner.st_uid, owner.st_gid)
                os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
            os.fsync(file.fileno())
            os.link(file.name, path)
        self._sync()

    def _sync(self) -> None:
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
