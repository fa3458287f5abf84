"""TCP relays on loopback, which stand for links that can be slow or cut."""

import asyncio
import random
import threading
import time
from contextlib import suppress
from typing import NamedTuple, Self

HOST = "127.0.0.1"
SEGMENT_BYTES = 1400
RESEND_SECONDS = 0.2
"""What TCP adds to a round trip before it sends a lost segment again."""


class Quality(NamedTuple):
    """A slow link, the same in each direction."""

    bits_a_second: float
    delay_seconds: float
    loss: float
    """The share of segments that are lost. Each stops the link until TCP would have sent it again."""


class Relay:
    def __init__(self, target: int, quality: Quality | None = None) -> None:
        self.port = 0
        self.passed_bytes = 0
        self._quality = quality
        self._dice = random.Random(0)
        self._target = target
        self._state = "whole"
        self._writers: set[asyncio.StreamWriter] = set()

    async def listen(self) -> asyncio.Server:
        server = await asyncio.start_server(self._accept, HOST, 0)
        self.port = server.sockets[0].getsockname()[1]
        return server

    def set(self, state: str) -> None:
        """`broken` resets connections. `silent` swallows their bytes, as a pulled cable does. `whole` ends either."""
        if state == "broken" or (state == "whole" and self._state == "silent"):
            for writer in self._writers:
                writer.transport.abort()
        self._state = state

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        pair = [writer]
        with suppress(OSError, asyncio.CancelledError):
            if self._state != "broken":
                self._writers.add(writer)
                far_reader, far_writer = await asyncio.open_connection(HOST, self._target)
                pair.append(far_writer)
                self._writers.add(far_writer)
                await asyncio.gather(self._pass(reader, far_writer), self._pass(far_reader, writer))
        for each in pair:
            each.transport.abort()
            self._writers.discard(each)

    async def _pass(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        arrivals: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()
        delivering = asyncio.create_task(self._deliver(arrivals, writer))
        free_at = 0.0
        with suppress(OSError):
            while data := await reader.read(SEGMENT_BYTES if self._quality else 2**16):
                free_at = max(free_at, time.monotonic()) + self._sending_seconds(len(data))
                arrivals.put_nowait((free_at + (self._quality.delay_seconds if self._quality else 0), data))
        arrivals.put_nowait((0, b""))
        await delivering

    def _sending_seconds(self, size: int) -> float:
        if not (quality := self._quality):
            return 0
        stall = 2 * quality.delay_seconds + RESEND_SECONDS if self._dice.random() < quality.loss else 0
        return 8 * size / quality.bits_a_second + stall

    async def _deliver(self, arrivals: asyncio.Queue[tuple[float, bytes]], writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while (arrival := await arrivals.get())[1]:
                await asyncio.sleep(arrival[0] - time.monotonic())
                if self._state == "whole":
                    self.passed_bytes += len(arrival[1])
                    writer.write(arrival[1])
                    await writer.drain()
        if self._state != "silent":
            writer.close()


class Network:
    """Runs the relays on a thread."""

    def __init__(self) -> None:
        self._servers: list[asyncio.Server] = []
        self._started = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), daemon=True)
        self._thread.start()
        self._started.wait()

    async def _run(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._ending = asyncio.Event()
        self._started.set()
        await self._ending.wait()
        for server in self._servers:
            server.close()

    def relay(self, target: int, quality: Quality | None = None) -> Relay:
        relay = Relay(target, quality)
        self._servers.append(asyncio.run_coroutine_threadsafe(relay.listen(), self._loop).result())
        return relay

    def set(self, relays: list[Relay], state: str) -> None:
        for relay in relays:
            self._loop.call_soon_threadsafe(relay.set, state)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._ending.set)
        self._thread.join()
