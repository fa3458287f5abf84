"""An enrolment that is not saved yet: its prints, what was made of them, and the scanner that it has borrowed."""

import asyncio
import base64
import secrets
from dataclasses import dataclass, field
from typing import Any

from edged.api.errors import TooLargeError, UnreadableError
from edged.api.wire import MOST_REQUEST_BYTES, Reply
from edged.server.console.visit import Visit

MOST_PRINTS = 40
"""The most prints in a draft: four presses of ten fingers. Every change assesses them all again."""


@dataclass(eq=False)
class Offered:
    origin: str
    """A file's name or a scanner's."""
    print: dict[str, Any]
    picture: str | None
    """The print's picture as a `data:` URL. A minutiae record has none."""
    assessment: dict[str, Any] = field(default_factory=dict)
    key: str = field(default_factory=lambda: secrets.token_hex(4))


@dataclass(eq=False)
class Draft:
    subject: str | None = None
    """Who is to gain these prints, if not a new person."""
    record: Reply | None = None
    """Theirs, as it was last shown. Each reading is journalled as a view, so a page that updates itself makes none."""
    offered: list[Offered] = field(default_factory=list)
    enough: bool = False
    advice: str = ""
    finger: int = 0
    """The finger of the prints that come next."""
    scanner: str = ""
    ticket: str | None = None
    seconds_left: int = 0
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def size(self) -> int:
        return sum(len(each.print["data"]) for each in self.offered)

    @property
    def usable(self) -> list[Offered]:
        return [each for each in self.offered if not each.assessment["refusal"]]

    @property
    def in_doubt(self) -> bool:
        """Whether prints disagree. Only the person at the desk knows which is the passer-by's."""
        return any((each.assessment["refusal"] or {}).get("code") == "mismatch" for each in self.offered)

    async def add(self, visit: Visit, prints: list[tuple[str, dict[str, Any]]]) -> None:
        held = {each.print["data"] for each in self.offered}
        new = {print_["data"]: (origin, print_) for origin, print_ in prints if print_["data"] not in held}
        if len(new) < len(prints):
            visit.session.notices = [("plain", "A file that is here already was left out.")]
        size = sum(map(len, new))
        if len(self.offered) + len(new) > MOST_PRINTS or self.size + size > MOST_REQUEST_BYTES:
            message = f"One enrolment takes {MOST_PRINTS} prints and {MOST_REQUEST_BYTES >> 20} MiB at most."
            raise TooLargeError(f"{message} For many people, upload a folder.")
        visit.sessions.require_room(size)
        placed = [
            (origin, print_ | {"finger": self.finger or print_.get("finger", 0)}) for origin, print_ in new.values()
        ]
        added = [Offered(origin, print_, await _picture(visit, print_)) for origin, print_ in placed]
        await self.become(visit, [*self.offered, *added])

    async def become(self, visit: Visit, offered: list[Offered]) -> None:
        """Makes these the draft's prints, if they can be assessed."""
        if offered:
            reply = await visit.call("assess", prints=[each.print for each in offered])
            for each, assessment in zip(offered, reply["prints"], strict=True):
                each.assessment = assessment
            self.enough, self.advice = reply["enough"], reply["advice"]
        self.offered = offered

    async def collect(self, visit: Visit, release: bool = False) -> None:
        """Takes in the borrowed scanner's presses."""
        if not self.ticket:
            return
        reply = await visit.call("presses", ticket=self.ticket, release=release)
        self.seconds_left = reply["seconds"]
        if not self.seconds_left:
            self.ticket = None
        if reply["prints"]:
            await self.add(visit, [(self.scanner, print_) for print_ in reply["prints"]])


async def _picture(visit: Visit, print_: dict[str, Any]) -> str | None:
    try:
        image = (await visit.call("picture", print=print_))["image"]
    except UnreadableError:  # the assessment will say why
        return None
    return image and f"data:image/jpeg;base64,{base64.b64encode(image).decode()}"
