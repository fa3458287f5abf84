"""Refuses the people of a sheet who spell a group unlike the gallery, or unlike most of the sheet."""

from collections import Counter
from collections.abc import Collection, Sequence

from edged.api.errors import BadRequestError
from edged.api.names import spelling_key
from edged.formats.sheets.person import Person


def refuse_rarer_spellings(people: Sequence[Person], held: Collection[str]) -> None:
    """`held` are the gallery's groups. Left to the gallery, a slip on the first line would refuse all the others."""
    counts = Counter(group for person in people for group in person.record.get("groups", ()))
    usual: dict[str, str] = {}
    for group in (*held, *dict(counts.most_common())):
        usual.setdefault(spelling_key(group), group)
    for person in people:
        for group in person.record.get("groups", ()):
            if group not in held and (spelling := usual[spelling_key(group)]) != group:
                message = f"The group {group!r} is {spelling!r} elsewhere. Spell them alike."
                person.refuse(BadRequestError(message, reason="similar_group"), person.line or 0)
