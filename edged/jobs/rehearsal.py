"""A stand-in for the gallery in a dry run: it reads the real one, and works out what each change would make of it."""

import time
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from edged.api.errors import DuplicateError, ExistsError, ForbiddenError
from edged.api.operations import Operations
from edged.api.requests import Edit, Enroll, Update, validated
from edged.api.wire import Reply
from edged.engine.subjects.fields import SETTABLE
from edged.engine.subjects.listing import outline
from edged.engine.subjects.reconciling import SHEETS, reconciled
from edged.engine.subjects.records import kept_to_hours, require_sound_dates, stated
from edged.gallery.history import History
from edged.gallery.record import Record
from edged.jobs.prefetching import Prefetched
from edged.jobs.storing import was_removed

_READS = ("info", "get", "groups", "was_removed")
_NO_HOURS = "They would be in no group, so no hours would hold for them at a key that has no groups."


class Rehearsal(Operations):
    """Sends the gallery nothing that could change it, and looks at no finger.

    `histories` say what was withdrawn from each subject, by id. Without them every cell is taken for news.
    """

    def __init__(self, gallery: Prefetched, histories: Mapping[int, History]) -> None:
        self._gallery = gallery
        self._histories = histories
        self._groups = gallery.info()["groups"]
        self._latest: Reply = {}
        """The subject who was changed last. One row may take two requests."""
        self._moved: dict[str, list[str]] = {}
        """The holder, or none, of each card that the rows so far have dealt with."""

    def exchange(self, message: dict[str, Any], repeatable: bool = False) -> Reply:
        if message["op"] == "get" and message["subject"] == self._latest.get("subject"):
            return self._latest
        if message["op"] in _READS:
            return self._gallery.exchange(message, repeatable)
        request: Edit = validated(Enroll, message) if message["op"] == "enroll" else validated(Update, message)
        if isinstance(request, Enroll) and request.mode == "new":
            if not request.removed_too and (fate := was_removed(self._gallery, request.subject)["fate"]):
                raise ExistsError(f"{fate}, so a file cannot bring that name back.", reason="removed")
            held = outline(Record(0, request.subject), []) | {"id": "0"}
            request = request.model_copy(update={"reinstate": True})
        else:
            held = self.get(request.subject)
        before = _record_of(held)
        after = self._edited(before, request)
        self._latest = held | outline(after, []) | {"notices": []}
        if held.get("other_groups"):
            del self._latest["cards"]  # which the key is not shown
        elif before.groups and not after.groups and self._with_hours:
            self._latest["notices"] = [_NO_HOURS]
        return self._latest

    def close(self) -> None:
        pass

    @cached_property
    def _with_hours(self) -> set[str]:
        return {each["group"] for each in self.groups()["groups"] if each["hours"]}

    def _edited(self, before: Record, request: Edit) -> Record:
        fields = stated(request)
        if self._groups and (foreign := set(fields.get("groups", ())) - set(self._groups)):
            raise ForbiddenError(f"This key does not cover the group {min(foreign)!r}.", reason="group")
        if request.from_file:
            history = self._histories.get(before.id, History())
            fields = reconciled(before, fields, history, history.read.get(SHEETS, {}), reinstate=request.reinstate)
        after = replace(before, **fields)
        if request.from_file and request.groups and not after.groups:
            after = kept_to_hours(before, after, self._with_hours)
        require_sound_dates(before, after, time.time)
        self._move_cards(before, after)
        return after

    def _move_cards(self, before: Record, after: Record) -> None:
        for card in sorted(set(after.cards) - set(before.cards)):
            if holders := self._holders(card):
                raise DuplicateError(f"The card {card!r} is held by {holders[0]!r}.", reason="card")
        self._moved |= {card: [] for card in before.cards} | {card: [after.name] for card in after.cards}

    def _holders(self, card: str) -> list[str]:
        if card in self._moved:
            return self._moved[card]
        if self._gallery.cards is not None and card not in self._gallery.cards:
            return []
        return list(self._gallery.list(card=card)["subjects"])


def _record_of(reply: Reply) -> Record:
    fields = validated(Update, {name: reply[name] for name in ("subject", *SETTABLE) if name in reply})
    return Record(int(reply["id"], 16), reply["subject"], **stated(fields))
