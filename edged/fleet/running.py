"""Chooses a daemon's part, and changes it when a door is promoted or a head deposed."""

import asyncio
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from edged.api.errors import BadRequestError, EdgedError
from edged.api.fleet import door_folder, head_folder
from edged.fleet.documents import private_folder
from edged.fleet.door import Door
from edged.fleet.head import Head
from edged.fleet.metrics import FleetCollector
from edged.fleet.replica import place_in
from edged.fleet.tasks import until_one_ends
from edged.fleet.ticket import Ticket
from edged.service.service import Service

LOOK_SECONDS = 0.25
RESTART_SECONDS = 5.0

log = logging.getLogger("edged.fleet")


@contextmanager
def running(service: Service) -> Iterator[None]:
    player = _Player(service)
    thread = threading.Thread(target=player.play, name="edged-fleet", daemon=True)
    collector = FleetCollector(service.standing)
    service.metrics.registry.register(collector)
    thread.start()
    try:
        yield
    finally:
        player.ending.set()
        thread.join()
        service.metrics.registry.unregister(collector)


class _Player:
    def __init__(self, service: Service) -> None:
        """Raises what the operator must put right. A door can decide as soon as this returns."""
        self.ending = threading.Event()
        self._service = service
        self._ticket = _ticket(service)
        self._part = self._cast()

    def _cast(self) -> Head | Door | None:
        standing = self._service.standing
        if standing.role != "deposed":
            standing.look()
        part: Head | Door | None = None
        if standing.role == "head":
            part = Head(self._service)
        elif standing.role == "door" and self._ticket:
            part = Door(self._service, self._ticket)
        standing.part = part
        return part

    def play(self) -> None:
        """A fault must not leave a head silent, or a door to run out its lease."""
        while self._part:
            try:
                asyncio.run(until_one_ends(self._part.run(), self._until_outgrown()))
            except Exception as error:
                self._rest(error)
            self._part = None
            while not self.ending.is_set():
                try:
                    self._part = self._cast()
                    break
                except Exception as error:
                    self._rest(error)

    def _rest(self, error: Exception) -> None:
        if isinstance(error, EdgedError | OSError):
            log.error("The fleet's work starts again: %s", error)
        else:
            self._service.recorder.bug("fleet", error)
        self.ending.wait(RESTART_SECONDS)

    async def _until_outgrown(self) -> None:
        folder = head_folder(self._service.settings.data)
        while not self.ending.is_set() and not (isinstance(self._part, Door) and folder.exists()):
            await asyncio.sleep(LOOK_SECONDS)


def _ticket(service: Service) -> Ticket | None:
    """None for a head. A promoted door is one, though its settings still name its ticket."""
    data, path, gallery = service.settings.data, service.settings.follow, service.gallery
    was_door = door_folder(data).exists()
    if not path or (was_door and head_folder(data).exists()):
        return None
    if head_folder(data).exists():
        raise BadRequestError(f"{data} is a head's gallery. Give the door an empty folder.", reason="settings")
    ticket = Ticket.read(path, "a door's file from `edged fleet add`")
    if gallery.snapshot.subjects and not (was_door and place_in(gallery, ticket)):
        message = f"{data} holds people who did not come from this fleet, and following would erase them."
        advice = "Give the door an empty folder. `edged import` on the head brings them into the fleet."
        raise BadRequestError(f"{message} {advice}", reason="settings")
    private_folder(door_folder(data))
    return ticket
