"""Who is asking."""

from dataclasses import dataclass

from edged.api.factors import DEFAULT_FACTORS
from edged.api.wire import Role


@dataclass(frozen=True)
class Principal:
    name: str
    role: Role
    identity: str | None = None
    """A key or a token's hash, in hexadecimal. Whoever can open the gallery's folder needs none, and has no rate."""
    groups: frozenset[str] | None = None
    rate: float = 0
    dpi: float | None = None
    mirrored: bool = False
    exempt: bool = False
    factors: tuple[str, ...] = DEFAULT_FACTORS


LOCAL = Principal("local", "operator")
DAEMON = "edged"
"""The device of the events that nobody asked for."""
