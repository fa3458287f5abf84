"""The operations that change who is enrolled, with no new prints."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from edged.api import replies
from edged.api.errors import BadRequestError, NotFoundError, StorageError, TooLargeError
from edged.api.fields import MOST_DETAILS
from edged.api.requests import Merge, Remove, Update
from edged.engine.confinement import covers, not_covered
from edged.engine.enrolment import require_room
from edged.engine.fingers import finger_clusters
from edged.engine.records import differences, free_name, joined_groups, note_read, with_fields
from edged.engine.roster import subject_reply
from edged.engine.work import Work
from edged.formats.positions import FINGERS
from edged.gallery.change import Change
from edged.gallery.person import Person


def update(request: Update, work: Work) -> replies.Subject:
    with work.gallery.transaction():
        before = work.person(request.subject)
        work.facts.subject = before.id
        person = with_fields(before, request, work)
        if request.rename is not None:
            person = replace(person, name=free_name(request.rename, work, person.id))
        if request.groups and not (request.from_file or person.groups != before.groups or covers(work.groups, before)):
            raise not_covered(before)  # it can only have meant to end the other groups
        if changed := differences(before, person):
            person = replace(person, changed_at=work.clock.now())
            work.facts.note = ", ".join(changed)
            work.commit(Change(people=[person], from_file=request.from_file))
        note_read([(person, request)], work)
        return subject_reply(person, work)


def merge(request: Merge, work: Work) -> replies.Subject:
    with work.gallery.transaction():
        leaving, staying = work.person(request.subject), work.person(request.into)
        if leaving.id == staying.id:
            raise BadRequestError("A subject cannot be merged into itself.", reason="invalid_field")
        work.facts.subject, work.facts.other = staying.id, leaving.id
        change = merging(leaving, staying, work)
        work.commit(change)
        return subject_reply(change.people[0], work)


def merging(leaving: Person, staying: Person, work: Work) -> Change:
    """The change that merges two subjects. One finger may come at two positions, a slip that often made the two."""
    held, _ = work.gallery.prints_of(staying.id)
    offered, columns = work.gallery.prints_of(leaving.id)
    work.require_sound(leaving.id)
    known = {(stored.digest, stored.record) for stored in held}
    rows = [row for row, stored in enumerate(offered) if (stored.digest, stored.record) not in known]
    moving = [offered[row] for row in rows]
    require_room(len(held) + len(moving))
    with work.watch("match"):
        clusters = finger_clusters(held, moving, strict=False)
    return Change(
        people=[replace(_merged(leaving, staying), changed_at=work.clock.now())],
        gone=[leaving.id],
        prints=[
            stored._replace(owner=staying.id, group=cluster) for stored, cluster in zip(moving, clusters, strict=True)
        ],
        columns=columns[rows] if rows else None,
        merged_into=staying.id,
    )


def _merged(leaving: Person, staying: Person) -> Person:
    """The merged record. The staying one's dates and details stand, and a suspension of either is kept."""
    details = {**leaving.details, **staying.details}
    if len(details) > MOST_DETAILS:
        raise TooLargeError(f"Together they have over {MOST_DETAILS} details.", reason="too_many_details")
    return replace(
        staying,
        groups=joined_groups(leaving.groups, staying.groups),
        details=details,
        suspended=leaving.suspended or staying.suspended,
        distinct=tuple(sorted({*leaving.distinct, *staying.distinct} - {leaving.id, staying.id})),
    )


def remove(request: Remove, work: Work) -> replies.Removed:
    """Removes a subject, or one finger. A subject goes with the last of their prints."""
    with work.gallery.transaction():
        person = work.person(request.subject)
        work.facts.subject = person.id
        columns = work.gallery.snapshot.owned_by(np.array([person.id], np.uint64))
        going = columns if request.finger is None else columns[columns.fingers == request.finger]
        if request.finger is not None and not len(going):
            raise NotFoundError(f"{person.name!r} has no print of the {FINGERS[request.finger]}.", reason="no_finger")
        if request.finger is not None and len(going) < len(columns):
            work.facts.note = FINGERS[request.finger]
            work.commit(Change(people=[replace(person, changed_at=work.clock.now())], removed=going.ids.tolist()))
        else:
            work.commit(Change(gone=[person.id]))
    return {"removed": len(going)}


def erase_due(work: Work) -> None:
    """Removes the subjects whose `erase_at` has certainly come. One that fails holds back no other."""
    work.facts.reason = "erase_at"
    now = work.clock.read().certain
    for subject in work.gallery.due(now):
        with suppress(StorageError), work.gallery.transaction():
            person = work.gallery.person(subject)
            if person and person.erase_at is not None and person.erase_at <= now:
                work.facts.subject = subject
                work.commit(Change(gone=[subject]))
