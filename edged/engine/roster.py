"""The operations that read who is enrolled."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, cast

import numpy as np

from edged.api import replies
from edged.api.fields import rfc3339, shown_id
from edged.api.requests import About, List, WasRemoved
from edged.engine.advice import seen
from edged.engine.records import SETTABLE
from edged.engine.returning import fate_of, former_history
from edged.engine.work import Work
from edged.formats.dates import RECORD_DATES
from edged.gallery.history import print_hash
from edged.gallery.person import Person
from edged.gallery.stored import Stored

_TIMES = (*RECORD_DATES, "enrolled_at", "changed_at")


def get(request: About, work: Work) -> replies.Subject:
    return subject_reply(work.person(request.subject), work)


def was_removed(request: WasRemoved, work: Work) -> replies.WasRemoved:
    if not work.find(request.subject):
        former = former_history(request.subject, request.digests, work)
        return {"fate": fate_of(request.subject, work), "removed": former is not None}
    given_up = work.gallery.withdrawals.of(work.person(request.subject)).given_up
    return {"fate": None, "removed": not given_up.isdisjoint(map(print_hash, request.digests))}


def templates(request: About, work: Work) -> replies.Templates:
    person = work.person(request.subject)
    work.facts.subject = person.id
    prints, _ = work.gallery.prints_of(person.id)
    work.require_sound(person.id)
    return {
        "prints": [{"finger": each.finger, "template": each.record, "impression": each.impression} for each in prints]
    }


def list_(request: List, work: Work) -> replies.Listed:
    groups = work.within(None if request.group is None else [request.group])
    people = list(islice(work.gallery.people(request.after or "", groups, request.search or None), request.limit + 1))
    page = people[: request.limit]
    more = len(people) > request.limit
    reply = replies.Listed(subjects=[person.name for person in page], next=page[-1].name if more else None)
    if request.records:
        reply["records"] = [{**_record(person, work.groups), "fingers": _positions(person, work)} for person in page]
        reply["groups"] = group_sizes(work)
    return reply


def group_sizes(work: Work) -> dict[str, int]:
    sizes = work.gallery.groups()
    return {group: sizes.get(group, 0) for group in sorted(sizes if work.groups is None else work.groups)}


def subject_reply(person: Person, work: Work) -> replies.Subject:
    work.facts.subject = person.id
    prints, columns = work.gallery.prints_of(person.id)
    each = zip(seen(prints, columns, [stored.group for stored in prints]), prints, strict=True)
    held: list[replies.Held] = [{**fields, "digest": stored.digest, "group": stored.group} for fields, stored in each]
    return cast(replies.Subject, {"subject": person.name, "prints": held, **_record(person, work.groups)})


def outline(person: Person, prints: Sequence[Stored]) -> dict[str, Any]:
    """What an import or a restore may change of a subject, as the protocol has it."""
    record = {name: value for name, value in _record(person, None).items() if name in ("subject", *SETTABLE)}
    return record | {"prints": [{"digest": stored.digest} for stored in prints]}


def _positions(person: Person, work: Work) -> list[int]:
    return sorted(work.gallery.snapshot.owned_by(np.array([person.id], np.uint64)).fingers.tolist())


def _record(person: Person, groups: frozenset[str] | None) -> replies.Record:
    shown = [group for group in person.groups if groups is None or group in groups]
    record = {"subject": person.name, "id": shown_id(person.id), "subject_id": shown_id(person.id)}
    fields = {name: getattr(person, name) for name in (*SETTABLE, "enrolled_at", "changed_at")}
    fields |= {name: rfc3339(fields[name]) for name in _TIMES if fields[name] is not None}
    fields |= {"groups": shown, "details": dict(person.details)}
    if len(shown) < len(person.groups):
        fields["other_groups"] = True
    return cast(replies.Record, record | fields)
