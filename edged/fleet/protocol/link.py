"""A connection to the broker, which is made afresh after any fault: nothing is buffered to be sent late."""

import asyncio
import itertools
import logging
import ssl
from collections.abc import Callable
from contextlib import suppress

import nats.errors
from nats.aio.client import Client
from nats.js.errors import APIError

from edged.fleet.protocol import topics
from edged.fleet.protocol.tasks import Work, until_one_ends
from edged.fleet.protocol.ticket import Access

WAIT_SECONDS = 5
"""Time allowed for any answer of the broker."""
RETRY_SECONDS = 0.5
MOST_RETRY_SECONDS = 4.0
PING_SECONDS = 3
"""Time between pings. A link that has gone dead in silence is given up after three."""

FAULTS = (nats.errors.Error, OSError)
"""The errors that a broker causes while it is away, overloaded or choosing a leader. Trying again cures each."""

log = logging.getLogger("edged.fleet")
# Python 3.11 warns of this whenever a connection of nats-py's ends, and it means nothing.
logging.getLogger("asyncio").addFilter(lambda record: "eof_received" not in str(record.msg))


def explained(fault: BaseException) -> str:
    if "authorization violation" in str(fault).lower():
        return "the broker does not know this user: it was revoked, or the broker has not read its new configuration"
    if isinstance(fault, APIError):
        return fault.description or "the broker's store is not ready"
    return str(fault).removeprefix("nats: ") or "no answer in time"


class Link:
    def __init__(self, access: Access) -> None:
        self.connected = False
        self.problem: str | None = None
        self._access = access
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if access.certificate:
            self._tls.load_verify_locations(cadata=access.certificate)
        else:
            self._tls.load_default_certs()
        self._cause: BaseException | None = None

    async def keep(self, session: Callable[[Client], Work]) -> None:
        """Runs the session on one server after another, for ever."""
        servers = self._access.servers
        problems: dict[str, str] = {}
        failures = 0
        for server in itertools.cycle(servers):
            try:
                await self.once(server, session)
            except FAULTS as fault:
                is_vague = isinstance(fault, nats.errors.NoServersError)
                if self.connected:
                    problems.clear()
                problem = f"No link through {server}: {explained(self._cause if is_vague and self._cause else fault)}."
                if problems.get(server) != problem:
                    log.warning(problem)
                problems[server] = problem
                self.problem = " ".join(problems.values())
            finally:
                failures = 1 if self.connected else failures + 1
                self.connected = False
            await asyncio.sleep(min(RETRY_SECONDS * failures / len(servers), MOST_RETRY_SECONDS))

    async def once(self, server: str, session: Callable[[Client], Work]) -> None:
        client = Client()

        async def note_fault(fault: Exception) -> None:
            self._cause = fault

        async def watch() -> None:
            # nats-py's `closed_cb` is never called if bytes were still waiting to be sent when the link broke.
            while not client.is_closed:
                await asyncio.sleep(RETRY_SECONDS)
            raise nats.errors.ConnectionClosedError

        try:
            await client.connect(
                f"tls://{server}",
                user=self._access.user,
                password=self._access.password,
                tls=self._tls,
                tls_hostname=self._access.tls_name,
                inbox_prefix=topics.inbox(self._access.user),
                allow_reconnect=False,
                # These govern the first connection too, and by default would dwell two minutes on a dead server.
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=WAIT_SECONDS,
                ping_interval=PING_SECONDS,
                error_cb=note_fault,
            )
            self.connected, self.problem = True, None
            await until_one_ends(session(client), watch())
        finally:
            with suppress(*FAULTS):
                async with asyncio.timeout(RETRY_SECONDS):
                    await client.close()
