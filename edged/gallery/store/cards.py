"""The index from cards to their holders. A row is a card's hash and a subject's id, so that all rows have one size."""

import hashlib
from collections.abc import Collection

from edged.gallery.record import Record
from edged.gallery.store import records
from edged.gallery.store.schema import Database, rows_of

HASH_BYTES = ID_BYTES = 8


def holders(database: Database, card: str) -> list[Record]:
    """Whoever has the card. Each is checked against their record, so a stale index admits nobody."""
    query = "SELECT key FROM cards WHERE key BETWEEN ? AND ?"
    keys = rows_of(database, query, _key(card, 0), _key(card, 2**64 - 1))
    found = (records.get(database, int.from_bytes(key[HASH_BYTES:])) for (key,) in keys)
    return [record for record in found if record and card in record.cards]


def change(database: Database, subject: int, old: Collection[str], new: Collection[str]) -> None:
    """Touches the index only if the cards differ, so that damage to it holds back no suspension."""
    for card in {*old} - {*new}:
        database.execute("DELETE FROM cards WHERE key = ?", (_key(card, subject),))
    for card in {*new} - {*old}:
        database.execute("REPLACE INTO cards VALUES (?)", (_key(card, subject),))


def _key(card: str, subject: int) -> bytes:
    return hashlib.blake2b(card.encode(), digest_size=HASH_BYTES).digest() + subject.to_bytes(ID_BYTES)
