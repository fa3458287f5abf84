"""The few uses that the fleet makes of `cryptography`."""

import os

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

KEY_BYTES = 32
NONCE_BYTES = 12
SIGNATURE_BYTES = 64


class ForgedError(ValueError):
    """The bytes are not what the holder of the key wrote for this purpose."""


def new_secret() -> bytes:
    return os.urandom(KEY_BYTES)


def new_token() -> str:
    """Stands for a fleet, a feed or a door on the broker, which learns no name."""
    return os.urandom(8).hex()


def derived(secret: bytes, purpose: str) -> bytes:
    return HKDF(SHA256(), KEY_BYTES, None, f"edged fleet {purpose}".encode()).derive(secret)


def seal(key: bytes, plain: bytes, purpose: str) -> bytes:
    nonce = os.urandom(NONCE_BYTES)
    return nonce + ChaCha20Poly1305(key).encrypt(nonce, plain, purpose.encode())


def unseal(key: bytes, sealed: bytes, purpose: str) -> bytes:
    try:
        return ChaCha20Poly1305(key).decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], purpose.encode())
    except (InvalidTag, ValueError):
        raise ForgedError(purpose) from None


def signer(secret: bytes) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(derived(secret, "signing"))


def verifying_key(secret: bytes) -> bytes:
    return signer(secret).public_key().public_bytes_raw()


def verify(public: bytes, signature: bytes, message: bytes) -> None:
    try:
        Ed25519PublicKey.from_public_bytes(public).verify(signature, message)
    except InvalidSignature:
        raise ForgedError("signature") from None


def _exchanger(secret: bytes) -> X25519PrivateKey:
    return X25519PrivateKey.from_private_bytes(derived(secret, "exchange"))


def exchange_key(secret: bytes) -> bytes:
    return _exchanger(secret).public_key().public_bytes_raw()


def shared_key(secret: bytes, other: bytes) -> bytes:
    """What one head and one door both know, each from its own secret and the other's `exchange_key`."""
    return derived(_exchanger(secret).exchange(X25519PublicKey.from_public_bytes(other)), "calls")
