"""The requests and replies of the operations that serve the console. docs/console.md lists them."""

from typing import Literal, Self

from pydantic import model_validator
from typing_extensions import TypedDict

from edged.api.fields import Limit, Subject, Word
from edged.api.requests import About, Print, Request

CONSOLE_RATE = 50.0
"""Requests a second for a token made for the console: a page makes several, and an upload two for each person."""


class Picture(Request):
    print: Print


class Pictured(TypedDict):
    image: bytes | None
    """A small JPEG. A minutiae record has none."""


class Compare(About):
    """A print, or another subject's prints, with the subject's."""

    print: Print | None = None
    other: Subject | None = None

    @model_validator(mode="after")
    def one_of_them(self) -> Self:
        if (self.print is None) == (self.other is None):
            raise ValueError("give either `print` or `other`")
        return self


class Compared(TypedDict):
    """Of the best pair of prints. In each list the subject's comes second."""

    score: float
    fingers: list[int]
    pictures: list[str]
    """SVG, in one frame."""
    minutiae: list[int]
    paired: int


class Settle(About):
    other: Subject


class Suspects(Request):
    limit: Limit = 100


class Suspect(TypedDict):
    subject: str
    finger: int
    other: str
    other_finger: int
    score: float
    matches: int


class Dedupe(TypedDict):
    state: Literal["idle", "running", "failed"]
    done: float
    """The share of a running search that is behind it."""
    failure: str | None
    finished: str | None
    """When the last whole search ended. The rest is of that search."""
    prints: int
    unsettled: int
    pairs: list[Suspect]


class Scanner(TypedDict):
    name: str
    borrower: str | None


class Scanners(TypedDict):
    scanners: list[Scanner]


class Borrowed(TypedDict):
    ticket: str
    seconds: int


class Collect(Request):
    ticket: Word
    release: bool = False


class Collected(TypedDict):
    prints: list[dict[str, object]]
    seconds: int
    """For which presses will still be taken."""


class Link(TypedDict):
    url: str
    minutes: int
    role: str
    groups: list[str] | None
