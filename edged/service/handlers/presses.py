"""The operations that borrow a scanner for an enrolment."""

from edged.api import desk
from edged.api.errors import NotFoundError
from edged.api.requests import Named, Request
from edged.service.call import Call
from edged.service.keys import Device


def _within_reach(call: Call) -> dict[str, Device]:
    """The scanners that a caller may borrow. One that is confined to groups cannot stop a door that others use."""
    return {
        identity: device
        for identity, device in call.site.keys.devices().items()
        if device.role == "scanner"
        and (call.groups is None or (device.groups and call.groups.issuperset(device.groups)))
    }


def scanners(request: Request, call: Call) -> desk.Scanners:
    loans = ((device, call.site.loans.current(identity)) for identity, device in _within_reach(call).items())
    return {
        "scanners": [{"name": device.name, "borrower": loan.borrower.name if loan else None} for device, loan in loans]
    }


def take_presses(request: Named, call: Call) -> desk.Borrowed:
    for identity, device in _within_reach(call).items():
        if device.name == request.name:
            call.facts.note = device.name
            loan = call.site.loans.lend(identity, call.principal)
            return {"ticket": loan.ticket, "seconds": loan.seconds}
    raise NotFoundError(f"There is no scanner named {request.name} for this token to use.", reason="no_device")


def presses(request: desk.Collect, call: Call) -> desk.Collected:
    taken, seconds = call.site.loans.collect(request.ticket, call.principal, request.release)
    return {"prints": [press.model_dump() for press in taken], "seconds": seconds}
