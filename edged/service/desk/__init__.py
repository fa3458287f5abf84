"""What the service keeps for the console between requests."""

from typing import TYPE_CHECKING

from edged.service.desk.dedupe import BackgroundDedupe
from edged.service.desk.links import Links
from edged.service.desk.presses import Loans

if TYPE_CHECKING:
    from edged.service.service import Service


class Desk:
    def __init__(self, service: "Service") -> None:
        self.links = Links()
        self.loans = Loans(service.keys)
        self.dedupe = BackgroundDedupe(service.settings)
        service.intercepts.append(self.loans.intercept)

    def close(self) -> None:
        self.dedupe.stop()
