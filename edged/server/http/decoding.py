"""Turns a JSON body or a multipart form into the wire's message. The request's schema says what each field holds."""

import functools
from typing import Any

import pybase64
from pydantic_core import from_json
from starlette.datastructures import FormData

from edged.api.errors import BadRequestError
from edged.api.requests import Print, Request

Schema = dict[str, Any]

MOST_VALUES = 5000
"""The most values in a body, as on the wire. Unbounded, a megabyte of empty maps would parse to 24 MB."""


@functools.cache
def fields_of(kind: type[Request]) -> dict[str, Schema]:
    """Each field's schema, with references followed and nil left out of the choices."""
    whole = kind.model_json_schema()

    def plain(schema: Schema) -> Schema:
        if "$ref" in schema:
            return plain(whole["$defs"][schema["$ref"].rpartition("/")[2]])
        choices = [choice for choice in schema.get("anyOf", ()) if choice.get("type") != "null"]
        if choices:
            return plain(choices[0]) if len(choices) == 1 else {"type": "string"}
        if "items" in schema:
            return schema | {"items": plain(schema["items"])}
        if "properties" in schema:
            return schema | {"properties": {name: plain(field) for name, field in schema["properties"].items()}}
        return schema

    return {name: plain(field) for name, field in whole["properties"].items()}


def is_print(schema: Schema) -> bool:
    return bool(schema.get("items", schema).get("title") == Print.__name__)


def parsed(text: bytes) -> Any:
    _require_few_values(text)
    try:
        return from_json(text.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        raise BadRequestError(f"The body is not JSON in UTF-8 ({error}).", reason="not_json") from None


def _require_few_values(text: bytes) -> None:
    """Counts the marks that values follow. `find` passes over base64 several times as fast as `count`."""
    values = 0
    for mark in b",[{":
        at = 0
        while at := text.find(mark, at) + 1:
            values += 1
            if values > MOST_VALUES:
                raise BadRequestError(f"A request holds at most {MOST_VALUES:,} values.", reason="not_json")


def json_message(kind: type[Request], body: bytes) -> dict[str, Any]:
    message = parsed(body) if body else {}
    if not isinstance(message, dict):
        raise BadRequestError("A request is a JSON object.", reason="not_a_map")
    fields = fields_of(kind)
    return {name: _with_bytes(value, fields.get(name, {}), name) for name, value in message.items()}


def _with_bytes(value: Any, schema: Schema, place: str) -> Any:
    """A value with its base64 decoded. What does not fit the schema is left for validation to name."""
    match value, schema:
        case str(), {"format": "binary"}:
            return _unbase64(value, place)
        case list(), {"items": items}:
            return [_with_bytes(item, items, f"{place}.{index}") for index, item in enumerate(value)]
        case dict(), {"properties": fields}:
            return {name: _with_bytes(item, fields.get(name, {}), f"{place}.{name}") for name, item in value.items()}
    return value


def _unbase64(text: str, place: str) -> bytes:
    try:
        return pybase64.b64decode(text, validate=True)
    except ValueError:
        pass
    try:  # the `base64` command wraps its lines, and some libraries use the alphabet for URLs with no padding
        bare = text.encode("ascii").translate(bytes.maketrans(b"-_", b"+/"), b"\r\n").rstrip(b"=")
        return pybase64.b64decode(bare + b"=" * (-len(bare) % 4), validate=True)
    except ValueError:
        raise BadRequestError(f"{place}: it must be the file's bytes in base64.", reason="invalid_field") from None


def form_message(kind: type[Request], form: FormData) -> dict[str, Any]:
    """A form's message. A list is a field repeated. A print is a file, with its fields given once or once a file."""
    fields = fields_of(kind)
    parts = {
        name: [part if isinstance(part, str) else part.file.read() for part in form.getlist(name)] for name in form
    }
    for name, schema in fields.items():
        if is_print(schema) and name in parts:
            own = schema.get("items", schema)["properties"]
            options = {option: parts.pop(option) for option in own if option in parts and option != "data"}
            prints = _prints(name, parts.pop(name), options, own)
            return _form_fields(parts, fields) | {name: prints if "items" in schema else _only(name, prints)}
    return _form_fields(parts, fields)


def _prints(name: str, files: list[Any], options: dict[str, list[Any]], own: dict[str, Schema]) -> list[Any]:
    if any(isinstance(file, str) for file in files):
        message = f"{name}: it must be a file, not text. With curl, write -F {name}=@FILE."
        raise BadRequestError(message, reason="invalid_field")
    prints = [{"data": file} for file in files]
    for option, values in options.items():
        if len(values) not in (1, len(files)):
            raise BadRequestError(f"{option}: give it once, or once for each file.", reason="invalid_field")
        for index, print_ in enumerate(prints):
            print_[option] = _typed(values[index % len(values)], own[option])
    return prints


def _form_fields(parts: dict[str, list[Any]], fields: dict[str, Schema]) -> dict[str, Any]:
    message = {}
    for name, values in parts.items():
        schema = fields.get(name, {})
        if "items" not in schema:
            message[name] = _typed(_only(name, values), schema)
        elif len(values) == 1 and isinstance(listed := _typed(values[0], schema), list):
            message[name] = listed
        else:
            message[name] = [_typed(value, schema["items"]) for value in values]
    return message


def _only(name: str, values: list[Any]) -> Any:
    if len(values) > 1:
        raise BadRequestError(f"{name[:80]}: it is given more than once.", reason="invalid_field")
    return values[0]


def _typed(value: str | bytes, schema: Schema) -> Any:
    """A form's value, read as JSON where its field is not text."""
    if isinstance(value, bytes) or schema.get("type", "string") == "string":
        return value
    try:
        return parsed(value.encode())
    except BadRequestError:
        return value
