"""What each principal may ask."""

import functools
from collections.abc import Mapping
from typing import Any, get_args

from edged.api.errors import ForbiddenError
from edged.api.requests import Admit, Enrolment, Identify, Print, RecordFields, Request, Verify, validated
from edged.api.settings import Settings
from edged.api.wire import DEFAULT_FPIR
from edged.engine.context import belongs
from edged.engine.subjects.records import stated
from edged.service.call import Call
from edged.service.operation import Operation
from edged.service.principal import Principal

CONFIGURED = ("fpir", "fmr")
"""The fields that take the setting of the same name where a request leaves them out."""


def parse(operation: Operation, message: Mapping[str, Any], settings: Settings, principal: Principal) -> Request:
    """Fills in what the message leaves to the site and the device. Malformed fields are left for validation to name."""
    sensor = {"default_dpi": principal.dpi or settings.dpi, "mirrored": principal.mirrored}

    def filled(value: object) -> object:
        return sensor | value if isinstance(value, dict) else value

    configured, printed = _defaulted(operation.request)
    fields = {name: getattr(settings, name) for name in configured} | dict(message)
    for name in printed & fields.keys():
        fields[name] = list(map(filled, fields[name])) if isinstance(fields[name], list) else filled(fields[name])
    return validated(operation.request, fields)


@functools.cache
def _defaulted(kind: type[Request]) -> tuple[list[str], set[str]]:
    fields = kind.model_fields
    printed = {name for name, field in fields.items() if _holds_prints(field.annotation)}
    return [name for name in CONFIGURED if name in fields], printed


def _holds_prints(annotation: object) -> bool:
    return annotation is Print or any(map(_holds_prints, get_args(annotation)))


def authorise(operation: Operation, principal: Principal) -> None:
    if principal.role not in operation.roles:
        raise ForbiddenError(f"A key with the {principal.role} role cannot call {operation.name}.", reason="role")
    if operation.sitewide and principal.groups is not None:
        raise ForbiddenError(f"A key that is confined to groups cannot call {operation.name}.", reason="group")


def floor_rate(message: Mapping[str, Any], settings: Settings, principal: Principal) -> float | None:
    """The rate of `verify`, which binds `identify` too unless an operator states `fpir` or the site's is lax."""
    stated_by_operator = "fpir" in message and principal.role == "operator"
    return None if stated_by_operator or settings.fpir > DEFAULT_FPIR else settings.fmr


def restrict_identify(request: Identify, call: Call) -> Identify:
    """Refuses a lax or exhaustive search, and leaves out the candidates that a role is never shown."""
    if request.search == "exhaustive":
        raise ForbiddenError("Only an operator can ask for an exhaustive search.", reason="exhaustive")
    _require_strict("fpir", request.fpir, call.site.settings.fpir)
    return request.model_copy(update={"limit": 1}) if call.principal.role == "scanner" else request


def restrict_verify(request: Verify, call: Call) -> Verify:
    _require_strict("fmr", request.fmr, call.site.settings.fmr)
    return request


def restrict_admit(request: Admit, call: Call) -> Admit:
    if request.factors is not None:
        raise ForbiddenError("Only an operator can state factors. A device has those of its key.", reason="role")
    for name in CONFIGURED:
        _require_strict(name, getattr(request, name), getattr(call.site.settings, name))
    return request


def _require_strict(name: str, asked: float, configured: float) -> None:
    if asked > configured:
        raise ForbiddenError(f"Only an operator can set {name} above {configured:g}.", reason="threshold")


def guard_record(request: RecordFields, call: Call) -> None:
    """Refuses a date of erasure, which would remove a subject, and a second name, which would evade a suspension."""
    if isinstance(request, Enrolment) and request.allow_duplicate:
        raise ForbiddenError("Only an operator can allow a duplicate.", reason="role")
    if "erase_at" in request.model_fields_set:
        record = call.find(request.subject)
        if record and belongs(record, call.groups) and record.erase_at != stated(request)["erase_at"]:
            raise ForbiddenError("Only an operator can change when a subject is erased.", reason="role")
