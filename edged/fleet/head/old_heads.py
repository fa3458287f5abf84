"""Tells replaced heads of the new one. On its own broker an old head would never hear, and could keep some doors."""

import asyncio
import itertools
from contextlib import suppress

from nats.aio.client import Client

from edged.fleet.head.registry import Registry
from edged.fleet.protocol import topics
from edged.fleet.protocol.link import FAULTS, Link

ROUND_SECONDS = 5.0


async def notify_old_heads(registry: Registry) -> None:
    """Sends the charter to every address that doors know, as each old head, whose broker knows no later user."""

    async def send_charter(client: Client) -> None:
        await client.publish(topics.CHARTER, registry.charter.packed())
        await client.flush()

    setup = registry.setup
    links = [Link(setup.access(login)) for login in setup.heads[:-1] if setup.broker.listen]
    while True:
        for link, server in itertools.product(links, setup.broker.servers):
            with suppress(*FAULTS):
                await link.once(server, send_charter)
        await asyncio.sleep(ROUND_SECONDS)
