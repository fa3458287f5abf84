"""What is wrong with a request, in words for the person who wrote it."""

from typing import Any

from pydantic import ValidationError

from edged.api.errors import BadRequestError, EdgedError, TooLargeError

_WORDS = {
    "missing": "it is required",
    "bool_type": "it must be true or false",
    "bytes_type": "it must be bytes",
    "dict_type": "it must be a map",
    "model_type": "it must be a map",
    "list_type": "it must be a list",
    "string_type": "it must be text",
    "string_unicode": "it must be text in UTF-8",
    "invalid_key": "a field's name must be text",
    "int_type": "it must be a whole number",
    "float_type": "it must be a number",
    "finite_number": "it must be a finite number",
    "literal_error": "it must be {expected}",
    "greater_than": "it must be above {gt:g}",
    "greater_than_equal": "it must be at least {ge:g}",
    "less_than": "it must be below {lt:g}",
    "less_than_equal": "it must be at most {le:g}",
    "too_short": "it needs at least {min_length}",
    "too_long": "it holds at most {max_length}",
    "string_too_long": "it is longer than {max_length} characters",
    "bytes_too_long": "it is longer than {max_length} bytes",
    "value_error": "{error}",
}


def refusal(error: ValidationError) -> EdgedError:
    # A misspelt field is also a missing one, and the misspelling is the news.
    fault = min(error.errors(include_input=False), key=lambda fault: fault["type"] != "extra_forbidden")
    place = fault["loc"][:1] if fault["loc"][:1] == ("id",) else fault["loc"]  # the rest names a member of its union
    field = ".".join(map(str, place))[:80]
    details: dict[str, Any] = {}
    match place:
        case ("prints", int(index), *_):
            details["print"] = index
        case ("print", _, *_):
            details["print"] = 0
    if fault["type"] == "extra_forbidden":
        return BadRequestError(f"Unknown field {field!r}.", reason="unknown_field", **details)
    words = _WORDS.get(fault["type"], "it is not in the form that this field takes").format(**fault.get("ctx", {}))
    if fault["type"] == "too_long" and field == "prints":
        return TooLargeError(f"{field}: {words}.", reason="too_many_prints")
    return BadRequestError(f"{field or 'The request is incomplete'}: {words}.", reason="invalid_field", **details)
