"""systemd's notify protocol: readiness and the watchdog. Outside systemd it does nothing."""

import os
import socket
from contextlib import suppress


class Notifier:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self.period = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6 / 3
        self._due = 0.0

    def send(self, state: str) -> None:
        if self._address:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
                sender.sendto(state.encode(), socket.MSG_DONTWAIT, self._address)

    def keep_alive(self, now: float) -> None:
        if self.period and now >= self._due:
            self._due = now + self.period
            self.send("WATCHDOG=1")
