"""A PIN is kept as a salted scrypt hash, and never as itself."""

import hashlib
import hmac
import os
import threading

SALT_BYTES = 16
HASH_BYTES = 24
COST, BLOCK_SIZE = 2**14, 8
"""scrypt's N and r, which take 16 MB for each guess. A small board has no more to spare."""

_hashing = threading.Lock()
"""One hash is made at a time, so that no number of guesses takes more memory than one."""


def hash_pin(pin: str) -> bytes:
    salt = os.urandom(SALT_BYTES)
    return salt + _scrypt(pin, salt)


def is_pin(pin: str, pin_hash: bytes) -> bool:
    """Takes as long with an empty hash, which no PIN fits, so that the time tells nothing of a card."""
    is_same = hmac.compare_digest(_scrypt(pin, pin_hash[:SALT_BYTES]), pin_hash[SALT_BYTES:])
    return is_same and pin.isdigit()  # scrypt ignores trailing NULs


def _scrypt(pin: str, salt: bytes) -> bytes:
    with _hashing:
        return hashlib.scrypt(pin.encode(), salt=salt, n=COST, r=BLOCK_SIZE, p=1, dklen=HASH_BYTES)
