"""Stopping coroutines that swallow a cancellation, as nats-py can."""

import asyncio

import pytest

from edged.fleet import link
from edged.fleet.tasks import Crew, all_of, stop, until_one_ends


async def in_a_crew(work):
    crew = Crew()
    try:
        await crew.employ({"job": lambda: work})
        await asyncio.Event().wait()
    finally:
        await crew.employ({})


@pytest.mark.parametrize("parent_of", [until_one_ends, lambda work: all_of([asyncio.sleep(3600), work]), in_a_crew])
def test_a_stop_that_is_cancelled_still_ends_a_child_that_retries(parent_of, monkeypatch):
    monkeypatch.setattr(link, "RETRY_SECONDS", 0)

    async def main():
        waiting, faults = asyncio.Event(), []

        async def attempt():
            waiting.set()
            try:
                await asyncio.Event().wait()
            except asyncio.CancelledError:
                if len(faults) < 3:
                    raise TimeoutError from None
                raise

        parent = asyncio.create_task(parent_of(link.persistently(attempt, faults.append)))
        await waiting.wait()
        for _ in range(2):
            waiting.clear()
            parent.cancel()
            retried = asyncio.create_task(waiting.wait())
            await asyncio.wait([parent, retried], return_when=asyncio.FIRST_COMPLETED)
            await stop(retried)
        await asyncio.wait([parent])
        left = asyncio.all_tasks() - {asyncio.current_task()}
        await stop(*left)
        return parent.cancelled(), left

    assert asyncio.run(main()) == (True, set())
