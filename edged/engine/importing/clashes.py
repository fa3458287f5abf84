"""A card or a group of another gallery that clashes with one here. It must not hold back a suspension."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from edged.api.errors import BadRequestError
from edged.engine.context import RequestContext
from edged.engine.subjects.clashes import require_spelt_alike
from edged.gallery.history import grant_hash
from edged.gallery.record import Record


def without_clashes(record: Record, held: Record | None, context: RequestContext) -> tuple[Record, dict[str, str]]:
    """The record without what clashes, and for each such field a sentence. A newcomer's group raises instead."""
    problems = {}
    holders = {
        card: holder for card in record.cards for holder in context.gallery.card_holders(card) if holder.id != record.id
    }
    if holders:
        record = replace(record, cards=tuple(card for card in record.cards if card not in holders))
        problems["cards"] = " ".join(
            f"The card {card!r} is left out: {each.name!r} holds it." for card, each in holders.items()
        )
    try:
        require_spelt_alike(record.groups, context.shared)
    except BadRequestError as error:
        if not held:
            raise
        # With no group at all they would have no hours.
        record = replace(record, groups=tuple(group for group in record.groups if group in held.groups) or held.groups)
        problems["groups"] = f"Their new groups are left out. {error.message}"
    return record, problems


def without_untaken(reading: dict[str, Any], record: Record, problems: Mapping[str, str]) -> dict[str, Any]:
    """The reading as if the source had named only what the record has, so that the next import tries the rest again."""
    return reading | {name: sorted(grant_hash(name, each) for each in getattr(record, name)) for name in problems}
