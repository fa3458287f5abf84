"""What `edged enroll` in bulk and `edged update --manifest` say of each person, and at their end."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from typer import Exit

from edged.api.errors import EdgedError
from edged.api.wire import error_fields
from edged.cli.output import ERROR_EXIT, advise, complain, name_subjects, say, show_json
from edged.formats.sheets.differences import Differences
from edged.jobs.applicant import Applicant, Entry

NAMED_FILES = 3
"""Most files that are named in one refusal."""


@dataclass
class Report:
    source: Path
    json: bool
    dry_run: bool
    refused: list[dict[str, Any]] = field(default_factory=list)
    differences: list[Differences] = field(default_factory=list)
    returned: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    """A sentence for each thing that a dry run cannot know."""

    def note(self, applicant: Applicant) -> None:
        subject = applicant.subject
        for error, struck in applicant.refusals().items():
            line = error.details.pop("line", applicant.person.line)
            for path, number in [(each.row.path, each.row.line) for each in struck] or [(self.source, line)]:
                self.refused.append(
                    {"path": str(path), "line": number, "subject": subject, "error": error_fields(error)}
                )
            if struck and error not in applicant.person.faults.values():
                what = _files(struck)
            else:
                what = f"line {line} ({subject})" if subject else f"line {line}"
            complain(f"{'Would refuse' if self.dry_run else 'Refused'} {what}: {_cause(error, struck)}")
        if applicant.keeps_access:
            complain(f"  {subject} is enrolled already, and keeps the access that they had.")
        if applicant.is_returning and applicant.is_stored:
            self.returned.append(subject)
        if applicant.differences:
            self.differences.append(applicant.differences)
            for sentence in () if self.json else applicant.differences.sentences("the list", self.dry_run):
                say(f"{subject}: {sentence}")
        for notice in applicant.notices:
            complain(f"{subject}: {notice}")

    def finish(self, figures: dict[str, Any], sentences: list[str], *, advise_removed: bool) -> None:
        """Prints the `figures` as JSON or else the `sentences`, and exits with an error if anything was refused."""
        if self.dry_run and self.returned:
            self.unknown.append("This dry run does not know who would come back suspended, or without a group.")
        if self.json:
            lists = {
                "refused": self.refused,
                "returned": self.returned,
                "differences": list(map(asdict, self.differences)),
            }
            show_json(figures | lists | ({"dry_run": True, "unknown": self.unknown} if self.dry_run else {}))
        else:
            name_subjects("It would bring back" if self.dry_run else "It brings back", self.returned)
            for sentence in (*sentences, *self.unknown):
                say(sentence)
            were_removed = any(each["error"].get("reason") == "removed" for each in self.refused)
            advise(self.differences, advise_removed and were_removed)
            if self.dry_run:
                say("This was a dry run: nothing was changed.")
        if self.refused:
            raise Exit(ERROR_EXIT)

    def tally(self, total: int, noun: str, counts: dict[str, int]) -> str:
        """A sentence such as "Of 3 files: 2 enrolled, 1 refused."."""
        told = ", ".join(f"{count:,} {fate}" for fate, count in counts.items())
        return f"Of {total:,} {noun}{', a real run would leave' * self.dry_run}: {told}."


def _files(struck: list[Entry]) -> str:
    if len(struck) == 1:
        return str(struck[0].row.path)
    names = [entry.row.path.name for entry in struck[:NAMED_FILES]] + ["..."] * (len(struck) > NAMED_FILES)
    return f"{len(struck):,} files of {struck[0].row.subject} ({', '.join(names)})"


def _cause(error: EdgedError, struck: list[Entry]) -> str:
    doubted = error.reason == "grouping" and any(each.row.guessed and each.row.named_by == "folder" for each in struck)
    advice = " If every subfolder is one person's, give --trust-subfolders." if doubted else ""
    return f"{error.message}{advice} [{error.code}]"
