"""One person on their way from a sheet or a folder to the gallery, and what became of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from edged.api.errors import EdgedError
from edged.api.requests import Extracted, Print
from edged.api.wire import Mode, Reply
from edged.formats.sheets.differences import Differences
from edged.formats.sheets.person import Person
from edged.formats.sheets.row import Row


@dataclass(eq=False)
class Entry:
    """One of their files."""

    row: Row
    prints: Sequence[Print | Extracted] = ()
    skipped: list[str] = field(default_factory=list)
    """The file's parts that are not usable single fingers."""
    known: bool = False
    """Whether the gallery held the file already."""
    error: EdgedError | None = None


@dataclass(eq=False)
class Applicant:
    person: Person
    record: dict[str, Any]
    """The person's record, with the command's options in its gaps."""
    entries: list[Entry] = field(default_factory=list)
    mode: Mode = "new"
    """How the prints are to be stored, given what the gallery holds."""
    held: Reply | None = None
    is_held: bool = False
    """Whether the rows are known to be about the `held` subject, and not about somebody else of that name."""
    is_returning: bool = False
    """Whether the subject was removed here, and is being brought back."""
    suspend: bool = False
    """The command itself asks for a suspension, which holds even if a sheet has said the same before."""

    errors: list[EdgedError] = field(default_factory=list)
    """The refusals that are about the person or their lines, and not about one file."""
    is_stored: bool = False
    """Whether the gallery has taken the record."""
    differences: Differences | None = None
    """How the record changed, and where it stays unlike the rows'."""
    notices: Sequence[str] = ()
    """What the gallery said of somebody who has lost their last group, and with it any hours."""

    @classmethod
    def of(cls, person: Person, record: dict[str, Any]) -> "Applicant":
        """A person with a bad line is refused from the start."""
        applicant = cls(person, record, [Entry(row, error=person.faults.get(row.line or 0)) for row in person.rows])
        for fault in person.faults.values():
            applicant.refuse(fault)
        return applicant

    @property
    def subject(self) -> str:
        return self.person.subject

    @property
    def is_new(self) -> bool:
        return self.is_stored and not self.held

    @property
    def is_updated(self) -> bool:
        return bool(self.differences and self.differences.changed)

    @property
    def fate(self) -> str:
        if self.errors or not self.is_stored:
            return "refused"
        return "added" if self.is_new else "updated" if self.is_updated else "unchanged"

    @property
    def keeps_access(self) -> bool:
        """Whether they are enrolled and not suspended, and what the sheet says of them was refused."""
        if not self.held or self.is_stored or self.is_updated or self.held["suspended"]:
            return False
        return bool(self.record or self.person.faults)

    def cells(self, reinstate: bool) -> dict[str, Any]:
        """The fields to send. Without `reinstate`, a `+8h` that is read again extends nobody."""
        moving = self.person.moving_dates(self.held) if self.held and not reinstate else set()
        return {name: value for name, value in self.record.items() if name not in moving}

    def note(self, reply: Reply, stated: dict[str, Any]) -> None:
        """Compares the record in the gallery's reply with the held one, and with what was `stated`."""
        before, after = ({**each, "prints": ()} for each in (self.held or reply, reply))
        if self.held:
            self.differences = Differences.of(before, after, stated)
            if before["groups"] and not (after["groups"] or after["suspended"]):
                self.notices = reply.get("notices", ())
        elif self.is_returning:
            self.differences = Differences.of(before, after, {"suspended": False} | stated)

    def refuse(self, error: EdgedError) -> None:
        """Refuses the person, and those of their files that have no fate yet."""
        self.errors.append(error)
        for entry in self.entries:
            if not (entry.error or entry.known):
                entry.error = error

    def refusals(self) -> dict[EdgedError, list[Entry]]:
        """Each refusal once, with the files that it struck."""
        struck: dict[EdgedError, list[Entry]] = {}
        for entry in self.entries:
            if entry.error:
                struck.setdefault(entry.error, []).append(entry)
        return struck | {error: [] for error in self.errors if error not in struck}
