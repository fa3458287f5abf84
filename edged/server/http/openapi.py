"""The OpenAPI description, made from the table of operations."""

from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from edged import __version__
from edged.api.requests import Events
from edged.api.wire import ERRORS
from edged.server.http.decoding import Schema, fields_of, is_print
from edged.server.http.intake import MULTIPART
from edged.server.http.replies import STATUS_OF_CODE, STATUS_OF_REASON
from edged.server.http.stream import FILTERS
from edged.service.operation import Operation
from edged.service.table import OPERATIONS

JSON = "application/json"
_ECHOED = {"description": "The request's own, if it had one.", "type": ["integer", "string"]}
_FAILURE = {
    "type": "object",
    "required": ["ok", "error"],
    "properties": {
        "ok": {"const": False},
        "id": _ECHOED,
        "error": {
            "type": "object",
            "required": ["code", "message"],
            "properties": {
                "code": {"enum": list(ERRORS)},
                "message": {"type": "string"},
                "reason": {"type": "string"},
                "print": {"type": "integer"},
                "retry_after_ms": {"type": "integer"},
            },
        },
    },
}


class _Schemas(GenerateJsonSchema):
    def bytes_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string", "contentEncoding": "base64", "format": "byte"}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def description() -> dict[str, Any]:
    public = {op: operation for op, operation in OPERATIONS.items() if operation.public}
    kinds: list[Any] = [kind for operation in public.values() for kind in (operation.request, operation.reply)]
    named, shared = TypeAdapter.json_schemas(
        [(kind, "validation", TypeAdapter(kind)) for kind in kinds],
        ref_template="#/components/schemas/{model}",
        schema_generator=_Schemas,
    )
    schemas = shared["$defs"]

    def own(kind: Any) -> Schema:
        return dict(schemas[named[kind, "validation"]["$ref"].rpartition("/")[2]])

    paths = {
        f"/v1/{op}": {"post": _operation(operation, own(operation.request), own(operation.reply), schemas)}
        for op, operation in public.items()
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "edged", "version": __version__, "description": "Fingerprint identification."},
        "security": [{"token": []}],
        "paths": paths | {"/v1/events/stream": {"get": _stream()}, "/healthz": {"get": _health()}},
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": schemas | {"Failure": _FAILURE},
        },
    }


def _operation(operation: Operation, request: Schema, reply: Schema, schemas: dict[str, Schema]) -> dict[str, Any]:
    request["properties"] = {name: field for name, field in request["properties"].items() if name != "op"}
    request["properties"]["id"] = {
        "description": "Echoed in the reply.",
        "type": ["integer", "string"],
        "maxLength": 255,
    }
    bodies = {JSON: {"schema": request}}
    if form := _form(operation, request):
        bodies[MULTIPART] = {"schema": form}
    reply["properties"] = {"ok": {"const": True}, **reply["properties"], "id": _ECHOED}
    reply["required"] = ["ok", *reply.get("required", ())]
    if "scanner" in operation.shown:
        seen = _as_shown(reply, ("ok", "id", *(operation.shown["scanner"] or ())), schemas)
        if seen != reply:
            reply = {"anyOf": [reply, seen | {"title": f"{reply['title']}ForScanner"}]}
    return {
        "operationId": operation.name,
        "summary": operation.summary,
        "description": f"For the roles: {', '.join(sorted(operation.roles))}.",
        "requestBody": {"required": "required" in request, "content": bodies},
        "responses": {"200": {"description": "Done.", "content": {JSON: {"schema": reply}}}, **_failures()},
    }


def _as_shown(schema: Schema, shown: tuple[str, ...], schemas: dict[str, Schema]) -> Schema:
    if "$ref" in schema:
        return _as_shown(schemas[schema["$ref"].rpartition("/")[2]], shown, schemas)
    if "anyOf" in schema:
        return {"anyOf": [_as_shown(choice, shown, schemas) for choice in schema["anyOf"]]}
    fields = {}
    for name, field in schema.get("properties", {}).items():
        inner = tuple(path.removeprefix(f"{name}.") for path in shown if path.startswith(f"{name}."))
        if name in shown or inner:
            fields[name] = _as_shown(field, inner, schemas) if inner else field
    required = [name for name in schema.get("required", ()) if name in fields]
    return schema | {"properties": fields, "required": required} if fields else schema


def _form(operation: Operation, request: Schema) -> Schema | None:
    for name, field in fields_of(operation.request).items():
        if is_print(field):
            options = dict(field.get("items", field)["properties"])
            file = options.pop("data")
            files = field | {"items": file} if "items" in field else file
            return request | {"properties": request["properties"] | options | {name: files}}
    return None


def _failures() -> dict[str, Any]:
    causes: dict[int, list[str]] = {}
    for cause, status in (*STATUS_OF_CODE.items(), *STATUS_OF_REASON.items()):
        causes.setdefault(status, []).append(f"`{cause}`")
    content = {JSON: {"schema": {"$ref": "#/components/schemas/Failure"}}}
    return {str(status): {"description": ", ".join(causes[status]), "content": content} for status in sorted(causes)}


def _stream() -> dict[str, Any]:
    fields = fields_of(Events)
    return {
        "operationId": "stream",
        "description": "The journal as server-sent events, from now unless `after` or `Last-Event-ID` says otherwise.",
        "parameters": [
            {"name": "Last-Event-ID", "in": "header", "schema": {"type": "integer", "minimum": 0}},
            *({"name": name, "in": "query", "schema": {"type": fields[name]["type"]}} for name in FILTERS),
        ],
        "responses": {
            "200": {"description": "Each `data` is an Event.", "content": {"text/event-stream": {}}},
            **_failures(),
        },
    }


def _health() -> dict[str, Any]:
    alive = {"type": "object", "required": ["ok"], "properties": {"ok": {"const": True}}}
    responses = {"200": {"description": "The daemon is serving.", "content": {JSON: {"schema": alive}}}}
    responses["503"] = _failures()["503"]
    return {"operationId": "health", "security": [], "responses": responses}
