"""What a person can show at a door. A combination is written `card+pin`."""

from collections.abc import Iterable
from typing import TypeAlias

FACTORS = ("card", "finger", "pin")
DEFAULT_FACTORS = ("finger",)

Factors: TypeAlias = frozenset[str]


def combination(text: str) -> str:
    """The one spelling of a combination. Raises ValueError for one that cannot tell who somebody is."""
    named = {factor.strip() for factor in text.lower().split("+")}
    if not named.issubset(FACTORS):
        raise ValueError("a combination is finger, card and pin joined by +, such as card+pin")
    if named == {"pin"}:
        raise ValueError("a PIN alone is never enough")
    return "+".join(sorted(named))


def lacking(accepted: Iterable[str], shown: Factors) -> list[str]:
    """What would complete each accepted combination, the least first. Empty if one is complete."""
    rests = {frozenset(each.split("+")) - shown for each in accepted}
    least = (rest for rest in rests if rest and not any(other < rest for other in rests))
    return sorted(("+".join(sorted(rest)) for rest in least), key=lambda rest: (rest.count("+"), rest))
