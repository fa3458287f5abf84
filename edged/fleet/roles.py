"""Chooses a daemon's part in its fleet, by its settings and its gallery's folder."""

from edged.api.errors import BadRequestError
from edged.api.fleet import door_folder, head_folder
from edged.fleet.head.head import Head
from edged.fleet.protocol.documents import private_folder
from edged.fleet.protocol.ticket import Ticket
from edged.fleet.replica.replica import Replica
from edged.fleet.replica.state import ReplicaState
from edged.service.service import Service


def new_part(service: Service, ticket: Ticket | None) -> Head | Replica | None:
    """The head or replica to run. None for a daemon that has nothing to do, such as a deposed head."""
    role = service.standing.role
    if role == "head":
        return Head(service)
    return Replica(service, ticket) if role == "door" and ticket else None


def ticket_of(service: Service) -> Ticket | None:
    """The door's ticket. None for a head. A promoted door is one, though its settings still name its ticket."""
    data, path, gallery = service.settings.data, service.settings.follow, service.gallery
    was_door = door_folder(data).exists()
    if not path or (was_door and head_folder(data).exists()):
        return None
    if head_folder(data).exists():
        raise BadRequestError(f"{data} is a head's gallery. Give the door an empty folder.", reason="settings")
    ticket = Ticket.read(path, "a door's file from `edged fleet add`")
    if gallery.snapshot.subjects and not (was_door and ReplicaState.saved(gallery, ticket)):
        message = f"{data} holds people who did not come from this fleet, and following would erase them."
        advice = "Give the door an empty folder. `edged import` on the head brings them into the fleet."
        raise BadRequestError(f"{message} {advice}", reason="settings")
    private_folder(door_folder(data))
    return ticket
