"""The key pairs of ZeroMQ's CURVE, in Z85."""

import zmq
from zmq.utils import z85


def new_key_pair() -> tuple[bytes, bytes]:
    """The public key, then the secret one."""
    return zmq.curve_keypair()


def public_key_of(secret: bytes) -> bytes:
    """Raises ValueError."""
    try:
        return zmq.curve_public(secret)
    except zmq.ZMQError as error:
        raise ValueError(error) from None


def identity_of(public: bytes) -> str:
    return z85.decode(public).hex()
