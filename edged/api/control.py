"""The control socket in a gallery's folder, by which commands find the daemon that serves it."""

import os
import socket
from pathlib import Path

LONGEST_SOCKET_PATH = 100
"""The kernel's limit is 104 to 108 bytes."""

_folders: dict[tuple[int, int], int] = {}


def control_endpoint(data: Path) -> str:
    path = data.absolute() / "control.sock"
    if len(os.fsencode(path)) <= LONGEST_SOCKET_PATH or not data.is_dir():
        return f"ipc://{path}"
    # A descriptor of the folder gives it a short name. It stays open, because ZeroMQ reconnects by name.
    status = data.stat()
    identity = (status.st_dev, status.st_ino)
    if identity not in _folders:
        _folders[identity] = os.open(data, os.O_RDONLY)
    return f"ipc:///proc/self/fd/{_folders[identity]}/{path.name}"


def is_served(endpoint: str) -> bool:
    """Whether a process listens at an ipc:// endpoint. One that was killed leaves its socket file behind."""
    path = endpoint.removeprefix("ipc://")
    if not Path(path).is_socket():
        return False
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(path)
        except ConnectionRefusedError:
            return False
    return True
