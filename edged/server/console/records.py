"""A person's record as a form's fields, and back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from edged.api.errors import BadRequestError
from edged.formats.sheets.dates import moment, spelled
from edged.server.console.visit import Visit
from edged.server.console.wording import LABELS

DATES = {"valid_from": False, "valid_until": True, "erase_at": True}
"""Whether a bare day means its end."""


@dataclass(frozen=True)
class Typed:
    """A record as it stands in the form, so that a refusal loses none of it."""

    name: str = ""
    groups: list[str] = field(default_factory=list)
    details: list[tuple[str, str]] = field(default_factory=list)
    dates: Mapping[str, str] = field(default_factory=lambda: dict.fromkeys(DATES, ""))

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> "Typed":
        dates = {name: spelled(record[name], end=end) if record[name] else "" for name, end in DATES.items()}
        return cls(record["subject"], record["groups"], list(record["details"].items()), dates)

    @classmethod
    def sent(cls, visit: Visit) -> "Typed":
        pairs = zip(visit.texts("detail"), visit.texts("value"), strict=False)
        details = [(name, value) for name, value in pairs if name.strip() or value.strip()]
        return cls(visit.text("name"), chosen_groups(visit), details, {name: visit.text(name) for name in DATES})

    def fields(self, before: "Typed") -> dict[str, Any]:
        """The fields that the person changed."""
        fields: dict[str, Any] = {}
        if set(self.groups) != set(before.groups):
            fields["groups"] = self.groups
        if self.details != before.details:
            fields["details"] = {name.strip(): value.strip() for name, value in self.details}
            if "" in fields["details"] or len(fields["details"]) < len(self.details):
                raise BadRequestError("Each detail needs a label of its own, such as Badge.", reason="invalid_field")
        for name, end in DATES.items():
            if self.dates[name].strip() != before.dates[name]:
                fields[name] = moment(self.dates[name], end=end, name=LABELS[name])
        return fields


def chosen_groups(visit: Visit) -> list[str]:
    new = (group.strip() for group in visit.text("new_groups").split(","))
    return list(dict.fromkeys(filter(None, (*visit.texts("groups"), *new))))


async def known_groups(visit: Visit) -> dict[str, int]:
    return dict((await visit.call("list", limit=1, records=True))["groups"])


def best_qualities(prints: list[dict[str, Any]]) -> dict[int, int]:
    """The best quality at each position, for the drawing of the hands."""
    return {each["finger"]: each["quality"] for each in sorted(prints, key=lambda each: each["quality"])}
