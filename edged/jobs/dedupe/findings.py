"""What a daemon and its search for duplicates both know."""

from edged.gallery.record import Record

FINDINGS = "duplicates.json"
"""The file in the gallery's folder that holds the pairs of the daemon's last search, by id."""


def settled(one: Record, other: Record) -> bool:
    """Whether somebody has ruled that they are two people. After a merge only one record may say so."""
    return other.id in one.distinct or one.id in other.distinct
