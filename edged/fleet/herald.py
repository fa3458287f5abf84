"""Tells a replaced head so. On its own broker it would never hear, and could keep doors that have not either."""

import asyncio
import itertools
from contextlib import suppress

from nats.aio.client import Client

from edged.fleet import subjects
from edged.fleet.link import FAULTS, Link
from edged.fleet.registry import Registry

ROUND_SECONDS = 5.0


async def herald(registry: Registry) -> None:
    """At every address that doors know, as each earlier head, whose broker knows no later user."""

    async def proclaim(client: Client) -> None:
        await client.publish(subjects.CHARTER, registry.charter.packed())
        await client.flush()

    estate = registry.estate
    links = [Link(estate.access(login)) for login in estate.heads[:-1]]
    while True:
        for link, server in itertools.product(links, estate.broker.servers):
            with suppress(*FAULTS):
                await link.once(server, proclaim)
        await asyncio.sleep(ROUND_SECONDS)
