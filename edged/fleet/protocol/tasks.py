"""Running coroutines together."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any

Work = Coroutine[Any, Any, None]


async def until_one_ends(*works: Work) -> None:
    """Runs coroutines until the first ends, and raises what that one raised."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        await stop(*tasks)


async def stop(*tasks: asyncio.Future[Any]) -> None:
    """Cancels the tasks and waits until all have ended. A cancellation of the caller is raised only then."""
    cancellation = None
    # Before Python 3.12, wait_for swallows a cancellation that comes together with its result.
    while running := [task for task in tasks if task.cancel()]:
        try:
            await asyncio.wait(running, timeout=0.1)
        except asyncio.CancelledError as error:
            cancellation = error
    for task in tasks:
        if not task.cancelled():
            task.exception()  # or asyncio logs that nobody looked
    if cancellation:
        raise cancellation


async def wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


class NamedTasks:
    """Tasks by name, which come and go with the registry."""

    def __init__(self) -> None:
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def keep(self, jobs: Mapping[str, Callable[[], Work]]) -> None:
        """Starts the jobs that are new, stops those that are no longer named, and raises what any has raised."""
        await stop(*(self._tasks.pop(name) for name in self._tasks.keys() - jobs.keys()))
        for name, job in jobs.items():
            if name not in self._tasks:
                self._tasks[name] = asyncio.create_task(job())
            elif self._tasks[name].done():
                self._tasks[name].result()
