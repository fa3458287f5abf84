"""The options for a subject's cards, PIN and duress finger. A PIN is never an argument, which others could read."""

import getpass
import sys
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from edged.api.errors import BadRequestError, NotFoundError
from edged.api.names import tidied
from edged.api.wire import Reply
from edged.cli import options

CARDS = "Set the cards: repeat it for several, or give '' for none."


@dataclass(frozen=True)
class Credentials:
    card: Annotated[list[str] | None, Option(metavar="NUMBER", help=CARDS)] = None
    pin: Annotated[bool | None, Option("--pin/--no-pin", help="Ask for a new PIN, or clear the PIN.")] = None
    duress_finger: Annotated[int | None, options.finger_option("The finger that raises an alert, or 0 for none.")] = (
        None
    )

    def record(self) -> dict[str, Any]:
        """The fields that were given, as the protocol has them."""
        fields: dict[str, Any] = {}
        if self.card:
            fields["cards"] = [card for card in self.card if card.strip()]
        if self.pin is not None:
            fields["pin"] = asked_pin(twice=True) if self.pin else None
        if self.duress_finger is not None:
            fields["duress_finger"] = self.duress_finger or None
        return fields


def asked_pin(*, twice: bool = False) -> str:
    """From the terminal, unseen, or else the first line of standard input."""
    if not sys.stdin.isatty():
        pin = sys.stdin.readline().strip()
    elif (pin := getpass.getpass("PIN: ")) and twice and getpass.getpass("The PIN again: ") != pin:
        raise BadRequestError("The two PINs differ. Nothing was changed.", reason="usage")
    if not pin:
        raise BadRequestError("No PIN was given. --pin asks for it, or reads it from standard input.", reason="usage")
    return pin


def moved_cards(held: Reply, added: list[str], removed: list[str]) -> list[str]:
    cards, leaving = set(held.get("cards", ())), set(map(tidied, removed))
    if "cards" in held and (strange := leaving - cards):
        raise NotFoundError(f"{held['subject']} does not hold the card {min(strange)!r}.", reason="no_card")
    return sorted({*cards, *added} - leaving)
