"""How each device has been doing: when it was heard, how good its prints are, and how much it may still miss.

Every miss was a stranger's chance of a false match, so a scanner has an allowance of them. Once half of it is spent,
the false match rate falls with the square of what is left, and a miss then costs only that share. However fast a thief
asks, the chances add up to no more than the allowance and its refill.
"""

import threading
import time
from contextlib import suppress
from dataclasses import astuple, dataclass, field

from edged.api.errors import StorageError
from edged.api.fields import DAY
from edged.engine.context import RequestContext
from edged.service.journal import Journal, Kind
from edged.service.principal import Principal

ALLOWANCE = 60.0
"""The misses in a full budget, so that 30 in a row change nothing."""
REFILL_A_DAY = 240.0
REFUNDS_A_DAY = 400
"""The misses that one subject's matches can give back in a day. A thief with one enrolled finger gains no more."""
LEAST_LEFT = 0.01
QUALITY_MEMORY = 20
"""The number of prints that the mean quality mostly rests on."""
MARK = "conduct"


@dataclass
class MissBudget:
    heard: float | None = None
    quality: float | None = None
    left: float = ALLOWANCE
    day: float = 0
    """The seconds of the daemon's running since the refunds were last cleared."""
    refunds: dict[int, int] = field(default_factory=dict)

    @property
    def strictness(self) -> float:
        return min(1.0, (2 * self.left / ALLOWANCE) ** 2)

    def miss(self) -> None:
        self.left = max(self.left - self.strictness, LEAST_LEFT)

    def match(self, subject: int) -> None:
        if self.left < ALLOWANCE - 0.5 and self.refunds.get(subject, 0) < REFUNDS_A_DAY:
            self.refunds[subject] = self.refunds.get(subject, 0) + 1
            self.left = min(self.left + 1, ALLOWANCE)

    def rest(self, seconds: float) -> None:
        self.left = min(self.left + seconds * REFILL_A_DAY / DAY, ALLOWANCE)
        self.day = self.day + seconds if self.refunds else 0
        if self.day >= DAY:
            self.refunds.clear()


class MissBudgets:
    """The devices' budgets, kept in the journal so that a restart forgives nothing. Running time refills them."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._lock = threading.Lock()
        self._devices: dict[str, MissBudget] = {}
        self._changed = False
        self._rested = time.monotonic()
        with suppress(StorageError, TypeError):
            self._devices = {identity: MissBudget(*fields) for identity, fields in (journal.mark(MARK) or {}).items()}

    def of(self, identity: str) -> MissBudget:
        return self._devices.get(identity) or MissBudget()

    def strictness(self, principal: Principal) -> float:
        return self.of(principal.identity).strictness if principal.identity and _guarded(principal) else 1.0

    def note(self, principal: Principal, context: RequestContext) -> None:
        facts = context.facts
        if principal.identity is None:
            return
        with self._lock:
            self._changed = True
            budget = self._devices.setdefault(principal.identity, MissBudget())
            budget.heard = time.time()
            quality = 0 if facts.outcome == "poor_quality" else facts.quality
            if quality is not None:
                before = quality if budget.quality is None else budget.quality
                budget.quality = before + (quality - before) / QUALITY_MEMORY
            if _guarded(principal) and context.missed:
                budget.miss()
            if facts.outcome == "match" and facts.subject is not None and facts.finger is not None:
                budget.match(facts.subject)

    def save(self) -> None:
        now = time.monotonic()
        with self._lock:
            for budget in self._devices.values():
                budget.rest(now - self._rested)
            self._rested = now
            if not self._changed:
                return
            self._changed = False
            saved = {identity: astuple(budget) for identity, budget in self._devices.items()}
        try:
            self._journal.append(Kind.CHANGE, [], {MARK: saved})
        except StorageError:
            self._changed = True


def _guarded(principal: Principal) -> bool:
    """Whether a principal has a budget. Roles other than the scanner are shown names without a match."""
    return principal.role == "scanner" and not principal.exempt
