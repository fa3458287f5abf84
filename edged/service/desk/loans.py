"""Borrows a scanner for enrolment. While it is borrowed its presses go to the desk, and none of them is decided."""

import math
import secrets
import threading
import time
from dataclasses import dataclass, field

from edged.api.errors import ExistsError, ForbiddenError
from edged.api.requests import Admit, Identify, Print, Request, Verify
from edged.api.wire import MOST_REQUEST_BYTES
from edged.service.keys import Keys
from edged.service.principal import Principal

TAKING_SECONDS = 55.0
KEPT_SECONDS = 60.0
"""The time from a loan's start after which presses that were not collected are forgotten."""
MOST_PRESSES = 20


@dataclass(eq=False)
class Loan:
    borrower: Principal
    ticket: str = field(default_factory=lambda: secrets.token_urlsafe(16))
    began: float = field(default_factory=time.monotonic)
    presses: list[Print] = field(default_factory=list)

    @property
    def seconds(self) -> int:
        return max(0, math.ceil(self.began + TAKING_SECONDS - time.monotonic()))


class Loans:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._loans: dict[str, Loan] = {}
        """The loans, by the scanner's identity."""
        self._lock = threading.RLock()

    def current(self, scanner: str | None) -> Loan | None:
        """The loan of a scanner. It ends with its time, and with its borrower's token."""
        loan = self._loans.get(scanner or "")
        if not loan or not loan.seconds or (loan.borrower.identity and not self._keys.device(loan.borrower.identity)):
            return None
        return loan

    def intercept(self, principal: Principal, request: Request) -> None:
        loan = self.current(principal.identity)
        if loan is None:
            return
        assert isinstance(request, Admit | Identify | Verify)
        if not request.prints:  # a card and a PIN go on working
            return
        with self._lock:
            presses = [*loan.presses, *request.prints]
            if len(presses) <= MOST_PRESSES and sum(len(press.data) for press in presses) <= MOST_REQUEST_BYTES:
                loan.presses = presses
        raise ForbiddenError("This press was taken for an enrolment. It opens no door.", reason="enrolling")

    def lend(self, scanner: str, borrower: Principal) -> Loan:
        with self._lock:
            if held := self.current(scanner):
                message = f"{held.borrower.name} is enrolling on that scanner, for up to {held.seconds} more seconds."
                raise ExistsError(message, reason="borrowed")
            loan = self._loans[scanner] = Loan(borrower)
        return loan

    def collect(self, ticket: str, borrower: Principal, release: bool) -> tuple[list[Print], int]:
        with self._lock:
            own = (loan for loan in self._loans.values() if loan.borrower.identity == borrower.identity)
            loan = next((loan for loan in own if loan.ticket == ticket), None)
            if loan is None:
                return [], 0
            presses, loan.presses = loan.presses, []
            if release:
                self._loans = {scanner: each for scanner, each in self._loans.items() if each is not loan}
        return presses, 0 if release else loan.seconds

    def forget_old(self) -> None:
        with self._lock:
            began = time.monotonic() - KEPT_SECONDS
            self._loans = {scanner: loan for scanner, loan in self._loans.items() if loan.began > began}
