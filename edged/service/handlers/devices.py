"""The operations on keys and tokens."""

from typing import cast

from edged.api import replies
from edged.api.fields import rfc3339
from edged.api.names import require_own_spelling
from edged.api.requests import AddKey, Named, Request, Terms, UpdateKey
from edged.service.call import Call
from edged.service.keys import Device, public_endpoint


def add_key(request: AddKey, call: Call) -> replies.Issued:
    terms = request.model_dump(include=set(Terms.model_fields))
    device = Device(name=request.name, kind="token" if request.token else "key", **terms)
    require_own_spelling(device.groups or (), call.shared.groups_in_use())
    issued = cast(replies.Issued, device.model_dump())
    keys = call.site.keys
    if request.token:
        return {**issued, "token": keys.add_token(device, call.principal.name)}
    key = keys.add_key(device, public_endpoint(request.endpoint, call.site.settings.listen), call.principal.name)
    return {**issued, "key_file": key.text(), "endpoint": key.endpoint, "public_key": key.public_key}


def update_key(request: UpdateKey, call: Call) -> replies.Device:
    terms = request.model_dump(include=set(Terms.model_fields), exclude_unset=True)
    in_use = {*call.gallery.groups(), *call.shared.timetable().hours, *call.site.devices_groups(but=request.name)}
    require_own_spelling(request.groups or (), in_use)
    return cast(replies.Device, call.site.keys.update(request.name, terms, call.principal.name).model_dump())


def revoke_key(request: Named, call: Call) -> replies.Revoked:
    call.site.keys.revoke(request.name, call.principal.name)
    return {"revoked": request.name}


def keys(request: Request, call: Call) -> replies.Devices:
    miss_budgets = call.site.miss_budgets
    listed: list[replies.ListedDevice] = []
    for identity, device in call.site.keys.devices().items():
        budget = miss_budgets.of(identity)
        listed.append(
            {
                **cast(replies.Device, device.model_dump()),
                "last_heard": None if budget.heard is None else rfc3339(round(budget.heard)),
                "quality": None if budget.quality is None else round(budget.quality),
                "tightened": miss_budgets.strictness(device.principal(identity)) < 1,
            }
        )
    return {"devices": listed}
