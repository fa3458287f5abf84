"""Where a daemon listens. Each function raises ValueError with the end of a sentence that says what is wrong."""

import re

LAST_PORT = 65535
"""The highest port. ZeroMQ would take a greater number modulo 65,536."""

_HOST = re.compile(r"\*|[\w.-]+|\[[0-9A-Fa-f:.]+(%[\w.-]+)?\]")


def checked(endpoint: object, *, listening: bool = False) -> str:
    """An ipc://PATH or a tcp://HOST:PORT."""
    if not isinstance(endpoint, str) or not endpoint.startswith(("ipc://", "tcp://")):
        raise ValueError("an endpoint is ipc://PATH or tcp://HOST:PORT")
    if endpoint.startswith("tcp://"):
        host_and_port(endpoint.removeprefix("tcp://"), listening=listening)
    elif endpoint == "ipc://" or endpoint.startswith(("ipc://@", "ipc://*")):
        raise ValueError("a local socket needs a path, whose permissions keep other users out")
    return endpoint


def host_and_port(address: str, *, listening: bool = False) -> tuple[str, int]:
    """The parts of HOST:PORT, without an IPv6 address's brackets. A listener may leave its port to the system by 0."""
    host, _, port = address.rpartition(":")
    if not host or address.endswith("]"):
        raise ValueError("an address is HOST:PORT")
    if "://" in host:
        raise ValueError(f"an address is HOST:PORT, with no {host.partition('://')[0]}://")
    if ":" in host and not host.startswith("["):
        raise ValueError("an address is HOST:PORT, with an IPv6 host in brackets, as in [::1]:9746")
    if not _HOST.fullmatch(host) or (host == "*" and not listening):
        raise ValueError("the host must be a machine's name or IP address")
    if not re.fullmatch(r"[0-9]{1,5}", port) or not (0 if listening else 1) <= int(port) <= LAST_PORT:
        raise ValueError(f"the port must be from 1 to {LAST_PORT}")
    return host.strip("[]"), int(port)


def has_host_name(endpoint: str) -> bool:
    """Whether a checked endpoint leaves it to the resolver to choose between IPv4 and IPv6."""
    return endpoint.startswith("tcp://") and not re.match(r"tcp://(\[|[0-9.]+:)", endpoint)
