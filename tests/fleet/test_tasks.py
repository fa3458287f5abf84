"""Stopping coroutines that swallow a cancellation, as nats-py can."""

import asyncio

import pytest

from edged.fleet.protocol.tasks import NamedTasks, stop, until_one_ends


async def as_a_named_task(work):
    tasks = NamedTasks()
    try:
        await tasks.keep({"job": lambda: work})
        await asyncio.Event().wait()
    finally:
        await tasks.keep({})


@pytest.mark.parametrize("parent_of", [until_one_ends, as_a_named_task])
def test_a_stop_that_is_cancelled_still_ends_a_child_that_retries(parent_of):
    async def main():
        waiting, faults = asyncio.Event(), []

        async def retrying():
            while True:
                waiting.set()
                try:
                    await asyncio.Event().wait()
                except asyncio.CancelledError as fault:
                    faults.append(fault)
                    if len(faults) > 3:
                        raise

        parent = asyncio.create_task(parent_of(retrying()))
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
