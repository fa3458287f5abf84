"""The templates, and what they may call. Every value is escaped."""

from itertools import islice
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse

from edged.api.wire import DEFAULT_FMR
from edged.formats.standards.positions import FINGERS, position_name
from edged.matching.decision import threshold
from edged.server.console import wording
from edged.service.desk.loans import TAKING_SECONDS


def link(path: str, **query: Any) -> str:
    """A page's URL. Names travel in the query, where no slash or dot in one can change the path."""
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")}, doseq=True)
    return f"{path}?{given}" if given else path


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {
    "islice": islice,
    "link": link,
    "zone": wording.zone,
    "CHANCE_SCORE": threshold(DEFAULT_FMR),
    "OUTCOMES": wording.OUTCOMES,
    "POSITIONS": range(len(FINGERS)),
    "TAKING_SECONDS": TAKING_SECONDS,
}
_TEMPLATES.filters |= {
    "ago": wording.ago,
    "clock": wording.clock,
    "counted": wording.counted,
    "day": wording.day,
    "finger": lambda position: position_name(position).capitalize(),
    "grade": wording.grade,
    "happening": wording.happening,
    "initials": wording.initials,
    "keeping_up": wording.keeping_up,
    "number": "{:,}".format,
    "standing": wording.standing,
}


def rendered(template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render(context), status)
