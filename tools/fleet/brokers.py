"""nats-server in child processes: a fleet's own broker, or a cluster as a site would run it."""

import atexit
import shutil
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self, TypeVar

from edged.fleet.admin.broker import ACCOUNT, new_certificate
from tools.fleet.relay import HOST, Network, Relay

Found = TypeVar("Found")


def free_port() -> int:
    """A port that stays bound until this process ends, so that the kernel gives it to no relay and no connection.

    A server can still listen on it, since both sockets allow reuse and this one never listens.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((HOST, 0))
    atexit.register(holder.close)
    return int(holder.getsockname()[1])


def until(condition: Callable[[], Found], seconds: float, pause: float = 0.1) -> Found:
    """What the condition last gave, which is false if the time ran out."""
    deadline = time.monotonic() + seconds
    while not (found := condition()) and time.monotonic() < deadline:
        time.sleep(pause)
    return found


class Server:
    def __init__(self, configuration: Path) -> None:
        self.configuration = configuration
        self.store = configuration.with_name("store")
        self.log = configuration.with_name("log")
        self.process: subprocess.Popen[bytes] | None = None

    def start(self, *wrapper: str) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen([*wrapper, "nats-server", "-c", self.configuration], stderr=log)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def lose_disk(self) -> None:
        self.kill()
        shutil.rmtree(self.store, ignore_errors=True)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


class Cluster:
    """Every link between two nodes is a relay. It is laid out first, since its addresses go into the account."""

    def __init__(self, folder: Path, network: Network, size: int = 3) -> None:
        self.ports = [free_port() for _ in range(size)]
        self.nodes: list[Server] = []
        self.routes: list[list[Relay]] = [[] for _ in range(size)]
        """Those from and to each node."""
        certificate, key = new_certificate([HOST])
        self.authority = folder / "certificate.pem"
        self.authority.write_text(certificate)
        (folder / "key.pem").write_text(key)
        listening = [free_port() for _ in range(size)]
        # Nodes tell each other where they listen. They are made to name a dead relay, or they would go round a cut.
        nowhere = network.relay(listening[0])
        network.set([nowhere], "broken")
        for node, port in enumerate(self.ports):
            outgoing = {other: network.relay(listening[other]) for other in range(size) if other != node}
            for other, relay in outgoing.items():
                self.routes[node].append(relay)
                self.routes[other].append(relay)
            routes = ", ".join(f'"nats://{HOST}:{relay.port}"' for relay in outgoing.values())
            configuration = folder / f"node-{node}" / "nats-server.conf"
            configuration.parent.mkdir()
            configuration.write_text(f"""
                server_name: node{node}
                listen: "{HOST}:{port}"
                jetstream {{ store_dir: "{configuration.parent}/store" }}
                tls {{ cert_file: "{self.authority}", key_file: "{folder}/key.pem", timeout: 10 }}
                cluster {{
                  name: site, listen: "{HOST}:{listening[node]}", advertise: "{HOST}:{nowhere.port}"
                  routes: [{routes}]
                }}
                accounts {{
                  include "{ACCOUNT}"
                }}
            """)
            self.nodes.append(Server(configuration))

    def install(self, account: Path) -> None:
        for node in self.nodes:
            shutil.copy(account, node.configuration.parent)
