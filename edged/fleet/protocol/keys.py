"""The keys that are derived from the secret of a head, of a door or of the recovery key."""

import os

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from edged.core.cipher import KEY_BYTES


def new_secret() -> bytes:
    return os.urandom(KEY_BYTES)


def derived(secret: bytes, purpose: str) -> bytes:
    return HKDF(SHA256(), KEY_BYTES, None, f"edged fleet {purpose}".encode()).derive(secret)


def signing_key(secret: bytes) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(derived(secret, "signing"))


def is_signed(public: bytes, signature: bytes, message: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(public).verify(signature, message)
    except InvalidSignature:
        return False
    return True


def _private_exchange_key(secret: bytes) -> X25519PrivateKey:
    return X25519PrivateKey.from_private_bytes(derived(secret, "exchange"))


def exchange_key(secret: bytes) -> bytes:
    return _private_exchange_key(secret).public_key().public_bytes_raw()


def shared_key(secret: bytes, other: bytes) -> bytes:
    """The key of one head and one door, which each derives from its own secret and the other's `exchange_key`."""
    return derived(_private_exchange_key(secret).exchange(X25519PublicKey.from_public_bytes(other)), "requests")
