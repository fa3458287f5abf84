"""Making a gallery the head: founding a fleet, promoting a door, and adopting another gallery."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from edged.api.durable import publish
from edged.api.errors import BadRequestError, ExistsError, ForbiddenError, NotFoundError
from edged.api.fleet import deposition, door_folder, head_folder, recovery_key
from edged.clock import reading
from edged.core import cipher
from edged.fleet.admin import broker
from edged.fleet.admin.editing import editing, save
from edged.fleet.head.binding import bind
from edged.fleet.head.registry import ESCROW, Broker, Login, Registry, Setup
from edged.fleet.protocol import keys
from edged.fleet.protocol.charter import RecoveryKey
from edged.fleet.protocol.documents import private_folder
from edged.fleet.replica.lease import LeaseRecord
from edged.gallery.folder import require

FOREIGN_KEY = "That is the recovery key of another fleet."


def found(data: Path, through: Broker) -> Setup:
    if head_folder(data).exists():
        raise ExistsError(f"{data} is the head of a fleet already. `edged fleet add` adds a door to it.")
    if door_folder(data).exists():
        raise ForbiddenError(f"{data} is a door. `edged fleet promote` makes it the head.", reason="follower")
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    recovery = RecoveryKey.new()
    registry = _appointed(
        Setup(root=recovery.root, broker=through, doors={}, subscribers={}, heads=[], term=0), recovery
    )
    with _drafted(data, registry) as draft:
        bind(data, {}, draft)
        recovery.write(draft / recovery_key(data).name)
    return registry.setup


def promote(data: Path, recovery: RecoveryKey, listen: str | None = None) -> Setup:
    """Makes a door the head, or gives new secrets to a head whose own may be known."""
    if deposition(data).exists():
        raise ForbiddenError("This head has been replaced, and lacks the changes since.", reason="deposed")
    if not head_folder(data).exists():
        return _promote_door(data, recovery, listen)
    with editing(data) as registry:
        if registry.setup.root != recovery.root:
            raise ForbiddenError(FOREIGN_KEY, reason="recovery_key")
        registry = _appointed(_listening(registry.setup, listen), recovery, time.time())
        save(data, registry)
    return registry.setup


def _promote_door(data: Path, recovery: RecoveryKey, listen: str | None) -> Setup:
    if not door_folder(data).exists():
        raise NotFoundError(f"{data} is not a door of any fleet.", reason="fleet")
    lease = LeaseRecord.saved(data)
    if not lease or not lease.escrow:
        message = "Only a door that follows every group, and has finished loading, can be promoted."
        raise ForbiddenError(message, reason="incomplete")
    require(data)
    setup = _opened(lease.escrow, recovery)
    name = next(name for name, door in setup.doors.items() if door.login.user == lease.door)
    # The lease tells the time too, and has not followed a jump of the clock.
    now = lease.advanced(reading.read(), 0)
    setup = _listening(setup.without(name).but(promoted_door=name), listen)
    registry = _appointed(setup, recovery, now.proved + now.age + now.ahead)
    with _drafted(data, registry) as draft:
        bind(data, {lease.epoch: 0}, draft)
    return registry.setup


def _opened(escrow: bytes, recovery: RecoveryKey) -> Setup:
    """A door that has not heard from its head since it ran 0.2 holds an escrow in that version's cipher."""
    key = recovery.escrow_key
    with suppress(InvalidTag):
        nonce, rest = escrow[: cipher.NONCE_BYTES], escrow[cipher.NONCE_BYTES :]
        return Setup.unpacked(cipher.decrypt(key, escrow, ESCROW) or ChaCha20Poly1305(key).decrypt(nonce, rest, ESCROW))
    raise ForbiddenError(FOREIGN_KEY, reason="recovery_key")


def _listening(setup: Setup, listen: str | None) -> Setup:
    if listen and not setup.broker.listen:
        raise BadRequestError("This fleet uses the site's own cluster, so --listen does not apply.")
    return setup.but(broker=setup.broker.but(listen=broker.addresses([listen], "--listen")[0])) if listen else setup


def _appointed(setup: Setup, recovery: RecoveryKey, now: float = 0) -> Registry:
    # Of two doors promoted in turn, neither knows of the other. The clock makes the later one prevail.
    term = max(setup.term + 1, int(now))
    secret = keys.new_secret()
    setup = setup.but(term=term, heads=[*setup.heads, Login.new()])
    return Registry(setup=setup, charter=recovery.appoint(secret, term), secret=secret, escrow_key=recovery.escrow_key)


@contextmanager
def _drafted(data: Path, registry: Registry) -> Iterator[Path]:
    """Yields a draft of the head's folder. A running daemon becomes the head when that appears, so it appears whole."""
    draft = head_folder(data).with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    private_folder(draft)
    registry.write(draft / Registry.path(data).name)
    broker.write(registry.setup, data, draft)
    yield draft
    publish(draft, head_folder(data))


def adopt(data: Path) -> Setup:
    """Lets the head give its doors the next gallery that it serves, whoever that lacks."""
    with editing(data) as registry:
        bind(data, {})
        return registry.setup
