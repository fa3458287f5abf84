"""Authenticated encryption of single values."""

import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

KEY_BYTES = 32
NONCE_BYTES = 12


def encrypt(key: bytes, value: bytes, purpose: bytes) -> bytes:
    """A random nonce, then AES-256-GCM. The result decrypts only for the same `purpose`."""
    nonce = os.urandom(NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, value, purpose)


def decrypt(key: bytes, encrypted: bytes | memoryview | None, purpose: bytes) -> bytes | None:
    """None for a value that is missing, was changed, or has another key or purpose."""
    if encrypted is None or len(encrypted) < NONCE_BYTES:
        return None
    try:
        return AESGCM(key).decrypt(encrypted[:NONCE_BYTES], memoryview(encrypted)[NONCE_BYTES:], purpose)
    except InvalidTag:
        return None
