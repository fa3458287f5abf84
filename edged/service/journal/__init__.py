"""The record of every decision, refusal and change: an encrypted SQLite file that holds ids and no names."""

from edged.api.events import Event
from edged.service.journal.database import Kind
from edged.service.journal.journal import Journal
from edged.service.journal.notes import note
from edged.service.journal.queries import Filter

__all__ = ["Event", "Filter", "Journal", "Kind", "note"]
