"""The wire's replies and errors as JSON, each with a fitting status."""

import json
import math
from typing import Any

import pybase64
from starlette.responses import Response

from edged.api.errors import EdgedError
from edged.api.wire import error_fields

STATUS_OF_CODE = {
    "bad_request": 400,
    "forbidden": 403,
    "not_found": 404,
    "exists": 409,
    "duplicate": 409,
    "too_large": 413,
    "unreadable": 422,
    "poor_quality": 422,
    "mismatch": 422,
    "internal": 500,
    "busy": 503,
    "storage": 503,
    "unavailable": 503,
}
STATUS_OF_REASON = {
    "no_token": 401,
    "unknown_token": 401,
    "method": 405,
    "slow": 408,
    "rate_limit": 429,
    "too_many_at_once": 429,
}


def status_of(error: EdgedError) -> int:
    return STATUS_OF_REASON.get(error.reason or "", STATUS_OF_CODE[error.code])


def as_json(value: Any) -> str:
    return json.dumps(value, default=pybase64.b64encode_as_string, ensure_ascii=False, separators=(",", ":"))


def answer(reply: dict[str, Any]) -> Response:
    return Response(as_json({"ok": True, **reply}), media_type="application/json")


def refusal(error: EdgedError, **echoed: Any) -> Response:
    status = status_of(error)
    headers = {}
    if status == 401:
        headers["www-authenticate"] = "Bearer"
    if "retry_after_ms" in error.details:
        headers["retry-after"] = str(math.ceil(error.details["retry_after_ms"] / 1000))
    body = as_json({"ok": False, **echoed, "error": error_fields(error)})
    return Response(body, status, headers, "application/json")
