"""Which events a key that is confined to groups may read."""

from edged.engine.subjects.confinement import covers
from edged.gallery.record import Record
from edged.service.call import Call
from edged.service.journal import Event
from edged.service.principal import DAEMON, LOCAL


class Reach:
    """The events that a key may read, judged by where they happened: presses at other groups' doors stay unseen."""

    def __init__(self, call: Call, groups: frozenset[str]) -> None:
        self._groups = groups
        self._own = call.principal.name
        listed = {device.name: device.groups for device in call.site.keys.devices().values()}
        self._devices = listed | {LOCAL.name: None, DAEMON: None}
        self._doors = {door["name"]: door["groups"] for door in call.site.standing.describe()["doors"]}

    def includes(self, event: Event, subject: Record | None) -> bool:
        """Whether the key may read an event. `subject` is the event's, if the key can see them."""
        if event.door is None and event.device == self._own:
            return event.subject is None or subject is not None
        places, place = (self._devices, event.device) if event.door is None else (self._doors, event.door)
        if subject is None or place not in places:
            return False
        served = places[place]
        if served is None or (self._groups.intersection(served) and not self._groups.issuperset(served)):
            return covers(self._groups, subject)
        return self._groups.issuperset(served)
