"""The gallery's key, which is kept bare or wrapped by keys from outside, and the files of those keys."""

import base64
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap, aes_key_wrap

from edged.api.durable import publish, sync
from edged.api.errors import StorageError
from edged.core.cipher import KEY_BYTES

BARE, MACHINE, RECOVERY = "bare", "machine", "recovery"
_MOST_FILE_BYTES = 4096


@dataclass(frozen=True)
class Keyring:
    secret: bytes = field(repr=False)
    """The gallery's key."""
    slots: dict[str, bytes] = field(repr=False)
    """What is stored of it: itself, or its wrapping by the machine's key and by the recovery key."""

    @classmethod
    def new(cls, machine: Path | None, recovery: Path | None = None) -> "Keyring":
        secret = os.urandom(KEY_BYTES)
        keyring = cls(secret, {BARE: secret})
        for slot, key in ((MACHINE, machine), (RECOVERY, recovery)):
            keyring = keyring.wrapped(slot, key) if key else keyring
        return keyring

    @classmethod
    def unlock(cls, slots: dict[str, bytes], key: Path | None, folder: Path) -> "Keyring":
        """Either key opens an encrypted gallery, and none is needed for another."""
        if BARE in slots:
            return cls(slots[BARE], slots)
        if key is None:
            advice = "Name its key with --gallery-key, or on an installed site use `sudo edged-unlocked` for `edged`."
            raise StorageError(f"The gallery in {folder} is encrypted. {advice}", reason="key_needed")
        wrapping = read_key(key)
        for wrapped in slots.values():
            with suppress(InvalidUnwrap):
                return cls(aes_key_unwrap(wrapping, wrapped), slots)
        raise StorageError(f"The key in {key} is not a key of the gallery in {folder}.", reason="wrong_key")

    @property
    def encrypted(self) -> bool:
        return BARE not in self.slots

    def opens_with(self, key: Path) -> bool:
        return aes_key_wrap(read_key(key), self.secret) in self.slots.values()

    def wrapped(self, slot: str, key: Path) -> "Keyring":
        others = {name: value for name, value in self.slots.items() if name != BARE}
        return Keyring(self.secret, others | {slot: aes_key_wrap(read_key(key), self.secret)})


def read_key(path: Path) -> bytes:
    """64 hex digits however an editor or a typist has laid them out, or what `openssl rand` makes of 32 bytes."""
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_FILE_BYTES)
    except OSError as error:
        raise StorageError(f"Cannot read the key file {path}: {error.strerror}.", reason="key_file") from error
    if len(data) == KEY_BYTES and not data.isascii():
        return data
    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
    digits = re.sub(r"#.*|[\s-]", "", text)
    if re.fullmatch(r"[0-9a-fA-F]{64}", digits):
        return bytes.fromhex(digits)
    if re.fullmatch(r"[0-9A-Za-z+/]{43}=", text.strip()):
        return base64.b64decode(digits)
    raise StorageError(f"{path} is not a key file, which holds 64 hex digits.", reason="key_file")


def make_key(path: Path) -> None:
    """Writes a key file, unless it is there. It appears whole or not at all."""
    draft = path.with_name(f".{path.name}.new")
    try:
        if path.exists():
            return
        draft.unlink(missing_ok=True)
        draft.touch(0o600, exist_ok=False)
        draft.write_text(os.urandom(KEY_BYTES).hex("-", 4) + "\n")
        sync(draft)
        publish(draft, path)
    except OSError as error:
        raise StorageError(f"Cannot write the key file {path}: {error.strerror}.", reason="key_file") from error
