"""The record of every decision, refusal and change: an SQLite file that holds ids and no names."""

from edged.service.journal.database import Event, Kind, note
from edged.service.journal.journal import Journal
from edged.service.journal.queries import Filter

__all__ = ["Event", "Filter", "Journal", "Kind", "note"]
