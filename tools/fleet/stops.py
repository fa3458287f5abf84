"""Starts and stops a head and a door on an event loop that lags, as on a busy board, and counts the stops that hang.

python -m tools.fleet.stops
"""

import argparse
import asyncio
import logging
import os
import random
import tempfile
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from edged import Engine
from edged.api.settings import Settings
from edged.fleet import serving
from edged.fleet.admin import broker, heads, members
from edged.fleet.admin.members import DoorOptions
from edged.gallery.change import Change
from edged.gallery.record import Record
from tools.fleet.brokers import Server, free_port, until
from tools.fleet.relay import HOST

HUNG_SECONDS = 30
MOST_RUN_SECONDS = 1.5
"""Stops come at any point of connecting, loading and asking."""
GROUPS = [f"group-{number}" for number in range(8)]
PEOPLE = 50
CHANGE_SECONDS = 0.05


def lag_every_loop(most_seconds: float, dice: random.Random) -> None:
    turn = asyncio.BaseEventLoop._run_once

    def lagging(loop: asyncio.BaseEventLoop) -> None:
        time.sleep(dice.uniform(0, most_seconds))
        turn(loop)

    asyncio.BaseEventLoop._run_once = lagging


def stop_once(engines: list[Engine], dice: random.Random) -> list[float]:
    """The seconds that each engine's fleet, the head's first, took to stop, up to HUNG_SECONDS."""
    stacks = [ExitStack() for _ in engines]
    for stack, engine in zip(stacks, engines, strict=True):
        stack.enter_context(serving(engine.service))
    if dice.random() < 0.8:
        until(lambda: all(engine.call("fleet")["connected"] for engine in engines), HUNG_SECONDS)
    ending = time.monotonic() + dice.uniform(0, MOST_RUN_SECONDS)
    while time.monotonic() < ending:
        person = Record(dice.randint(1, PEOPLE), "", (dice.choice(GROUPS),))
        with engines[0].service.gallery.transaction() as transaction:
            transaction.commit(Change([replace(person, name=f"person-{person.id}")]))
        time.sleep(CHANGE_SECONDS)
    seconds = []
    for stack in stacks:
        began = time.monotonic()
        stopping = threading.Thread(target=stack.close, daemon=True)
        stopping.start()
        stopping.join(HUNG_SECONDS)
        seconds.append(time.monotonic() - began)
    return seconds


def run(folder: Path, rounds: int, dice: random.Random) -> bool:
    """Whether every stop ended. The first that hangs ends the trial."""
    head = folder / "head"
    heads.found(head, broker.own_broker(f"{HOST}:{free_port()}"))
    members.add_subscriber(head, "payroll", folder / "payroll.fleet")
    for group in GROUPS:
        ticket = folder / f"{group}.fleet"
        setup = members.add_door(head, DoorOptions(name=group, groups=[group], offline_days=7), ticket)
    engines = [Engine(head), Engine(Settings(folder / "door", follow=ticket))]
    seconds: list[float] = []
    with Server(broker.configuration_of(head, setup)):
        for number in range(1, rounds + 1):
            seconds += stop_once(engines, dice)
            if max(seconds) >= HUNG_SECONDS:
                print(f"A stop hung in round {number}.", flush=True)
                return False
    for engine in engines:
        engine.close()
    print(f"{len(seconds)} stops ended, the slowest in {max(seconds):.1f} s.", flush=True)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=100, help="each stops the head and the door once")
    parser.add_argument("--lag", type=float, default=60, metavar="MS", help="the most in one turn of the loop")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    dice = random.Random(arguments.seed)
    logging.getLogger("edged.fleet").setLevel(logging.ERROR)  # the door misses its head in most rounds
    lag_every_loop(arguments.lag / 1000, dice)
    with tempfile.TemporaryDirectory() as scratch:
        ended = run(Path(scratch), arguments.rounds, dice)
    os._exit(not ended)  # a thread that hangs would hold up an ordinary exit


if __name__ == "__main__":
    main()
