"""The journal's events as a table, for `edged events --output` and the console."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from edged.api.events import reply_fields
from edged.formats.export.changes import changes_in_words

_ORDER = (
    *("sequence", "local_time", "op", "outcome", "subject", "device", "door", "reason", "score", "threshold"),
    *("quality", "other", "note", "subject_id", "other_id", "time"),
)
"""The order of the columns as they were released. Later fields follow them."""
COLUMNS = tuple(dict.fromkeys((*_ORDER, *reply_fields())))


def event_row(event: Mapping[str, Any]) -> list[object]:
    """An event as a row for `write_csv`. A spreadsheet takes `local_time` for a date, but not a time with a zone."""
    cells = {**event, "local_time": local_time(event), "factors": "+".join(event.get("factors", ()))}
    cells["changes"] = changes_in_words(event.get("changes", {}))
    return [round(cell, 1) if isinstance(cell, float) else cell for cell in map(cells.get, COLUMNS)]


def local_time(event: Mapping[str, Any]) -> str:
    return f"{datetime.fromisoformat(event['time']).astimezone():%Y-%m-%d %T}"
