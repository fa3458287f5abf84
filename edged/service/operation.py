"""What an entry of the table of operations says."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from edged.api.requests import Request
from edged.api.wire import Reply, Role

Lane: TypeAlias = Literal["decision", "pin", "change", "read", "long", "waiting"]
Shown: TypeAlias = tuple[str, ...] | None
"""Fields of a reply, such as `quality` or `match.subject`."""
EVERYTHING: Shown = None


@dataclass(frozen=True)
class Operation:
    name: str
    request: type[Request]
    reply: type[Any]
    handler: Callable[[Any, Any], Any]
    """Takes the request and its `Call`, and returns the reply or a `Pending`."""
    lane: Lane | Callable[[Any], Lane] | None
    """The lane that runs it. With None it is answered at once, whatever is queued, and is free of the rate."""
    shown: Mapping[Role, Shown] = field(default_factory=dict)
    """The roles beside the operator's that may call it, and what each sees of the reply."""
    summary: str = ""
    restrict: Callable[[Any, Any], Request] | None = None
    """What those roles may ask of it: it returns the request as it will be run, or raises ForbiddenError."""
    guard: Callable[[Any, Any], None] | None = None
    """A check of those roles that reads the gallery, and so is made in the lane."""
    decides: bool = False
    """Whether a door may open on its answer."""
    changes: bool = False
    """Whether it changes the gallery. Its event is committed with the change."""
    journalled: bool = False
    """Whether it is a read that the journal records, as it does every decision, change and refusal."""
    sitewide: bool = False
    """Whether it reaches beyond any group, so that a key that is confined to groups may not call it."""
    logged: bool = True
    public: bool = True
    """Whether the protocol promises it. Otherwise it serves edged's own commands, and may change with any release."""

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
