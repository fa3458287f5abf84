"""A subject's record at the command line: the options that set it, and how it is shown."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from edged.api.errors import BadRequestError
from edged.api.operations import given
from edged.api.wire import Reply
from edged.cli import options
from edged.cli.output import PATTERNS, say, show_table
from edged.formats.sheets import cells
from edged.formats.sheets.dates import RECORD_DATES, moment, spelled
from edged.formats.standards.positions import FINGERS

SUSPENSION = (
    "Deny every finger, or allow them again. "
    "With a manifest, --reinstate also lets it give back groups and dates that were withdrawn here."
)


@dataclass(frozen=True)
class Fields:
    group: Annotated[
        list[str] | None, Option(metavar="NAME", help="Set the groups: repeat it for several, or give '' for none.")
    ] = None
    detail: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Set a detail, such as badge=B-7. NAME= drops one.")
    ] = None
    valid_from: Annotated[str | None, Option(metavar="DATE", help="The first day or time allowed, or never.")] = None
    valid_until: Annotated[str | None, Option(metavar="DATE", help="The last day or time allowed, or never.")] = None
    erase_at: Annotated[str | None, Option(metavar="DATE", help="Remove and erase after this, or never.")] = None
    suspended: Annotated[
        bool | None,
        Option("--suspend/--reinstate", "--suspended/--no-suspended", help=SUSPENSION),
    ] = None
    date_order: options.DateOrder = None

    def record(self) -> dict[str, Any]:
        """The fields that were given, as the protocol has them."""
        fields = given(suspended=self.suspended, groups=options.group_names(self.group))
        if self.detail:
            try:
                fields["details"] = dict(map(cells.detail, self.detail))
            except ValueError:
                raise BadRequestError("--detail takes NAME=VALUE, such as badge=B-7.", reason="usage") from None
        for name, end in RECORD_DATES.items():
            if (text := getattr(self, name)) is not None:
                fields[name] = moment(text, end=end, order=self.date_order, name=f"--{name.replace('_', '-')}")
        return fields


def show_subject(reply: Reply) -> None:
    """Dates are in this machine's zone. A field that is not set has no line."""
    dates = {name: spelled(reply[name], end=end) for name, end in RECORD_DATES.items() if reply[name]}
    lines = {
        "id": reply["id"],
        "enrolled": spelled(reply["enrolled_at"]),
        "groups": ", ".join([*reply["groups"], *["others that this key does not cover"] * ("other_groups" in reply)]),
        "suspended": "yes" if reply["suspended"] else "",
        **{name.replace("_", " "): date for name, date in dates.items()},
        "cards": ", ".join(reply.get("cards", ())),
        "PIN": f"locked until {spelled(locked)}"
        if (locked := reply.get("pin_locked_until"))
        else "set" * reply["has_pin"],
        "duress finger": reply["duress_finger"] and FINGERS[reply["duress_finger"]],
    }
    for name, value in (*lines.items(), *reply["details"].items()):
        if value:
            say(f"  {name}: {value}")
    rows = (
        (FINGERS[held["finger"]], held["quality"], PATTERNS.get(held["pattern"], ""), advice(held))
        for held in reply["prints"]
    )
    if reply["prints"]:
        show_table(("finger", "quality", "pattern", "advice"), rows)
    else:
        say("  prints: none")
    for notice in reply.get("notices", ()):
        say(notice)


def advice(finger: Reply) -> str:
    return "add another press" if finger["press_again"] else ""
