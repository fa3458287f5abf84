"""What an entry of the table of operations says."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from edged.api.requests import Request
from edged.api.wire import Reply, Role

if TYPE_CHECKING:
    from edged.service.call import Call

Lane: TypeAlias = Literal["decision", "change", "read", "long", "waiting"]
Shown: TypeAlias = tuple[str, ...] | None
"""Fields of a reply, such as `quality` or `match.subject`."""
EVERYTHING: Shown = None


@dataclass(frozen=True)
class Operation:
    name: str
    request: type[Request]
    reply: type[Any]
    handler: Callable[[Any, "Call"], Mapping[str, Any]]
    lane: Lane | Callable[[Any], Lane] | None
    """None for one that is answered at once, whatever is queued, and is free of the rate."""
    shown: Mapping[Role, Shown] = field(default_factory=dict)
    """The roles beside the operator's that may call it, and what each sees of the reply."""
    summary: str = ""
    restrict: Callable[[Any, "Call"], Request] | None = None
    """What those roles may ask of it: it returns the request as it will be run, or raises ForbiddenError."""
    decides: bool = False
    """A door may open on its answer."""
    changes: bool = False
    """Of the gallery. Its event is committed with the change."""
    journalled: bool = False
    """It is a read that the journal records, as it does every decision, change and refusal."""
    sitewide: bool = False
    """It reaches beyond any group, so a key that is confined to groups may not call it."""
    logged: bool = True
    public: bool = True
    """Otherwise it serves edged's own commands, and may change with any release."""

    @property
    def roles(self) -> tuple[Role, ...]:
        return (*self.shown, "operator")

    def lane_for(self, request: Request) -> Lane | None:
        return self.lane(request) if callable(self.lane) else self.lane

    def visible(self, reply: Mapping[str, Any], role: Role) -> Reply:
        shown = EVERYTHING if role == "operator" else self.shown[role]
        return dict(reply) if shown is None else _only(reply, shown)


def _only(value: Any, shown: tuple[str, ...]) -> Any:
    if value is None:
        return None
    if isinstance(value, list):
        return [_only(each, shown) for each in value]
    kept = {}
    for name, inner in value.items():
        if name in shown:
            kept[name] = inner
        elif parts := tuple(path.removeprefix(f"{name}.") for path in shown if path.startswith(f"{name}.")):
            kept[name] = _only(inner, parts)
    return kept
