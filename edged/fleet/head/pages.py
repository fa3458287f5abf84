"""One reply's worth of the head's gallery for one door: withdrawals, then new versions, then what the door asks for."""

from collections.abc import Iterator

from edged.api.errors import StorageError
from edged.fleet.protocol import records
from edged.fleet.protocol.messages import START, Changes, Cursors, Position, Request, SubjectCopy, Want
from edged.fleet.protocol.rosters import Groups, Roster, sound_record
from edged.gallery.gallery import Gallery
from edged.gallery.stamps import stamp_of

SCANNED_AT_ONCE = 5000
"""Number of changes that one page looks at for each cursor. Writers wait meanwhile."""
ID_BYTES = 9
VERSION_BYTES = 28
LAST_ID = 2**63 - 1


class History:
    """The changes of one head's gallery in one term."""

    def __init__(self, gallery: Gallery, term: int) -> None:
        self.gallery = gallery
        self._name = f"{term} {gallery.epoch}"
        self._started = self._end()

    def _end(self) -> Position:
        return self.gallery.sequence, LAST_ID

    def cursors_for(self, request: Request) -> Cursors:
        """The request's cursors, or new ones if those are of another history."""
        given = request.cursors
        if given and given.history == self._name and max(given.withdrawals, given.versions) <= self._end():
            return given
        # Withdrawals from before this head started are found by the list of all subjects.
        withdrawals = self._started if request.subjects else self._end()
        return Cursors(history=self._name, withdrawals=withdrawals, versions=START)


class Page:
    """Fills up to a number of bytes. It always takes one item of what is left, however large."""

    def __init__(self, gallery: Gallery, groups: Groups, size: int) -> None:
        self.basis = stamp_of(gallery.snapshot.basis)
        self._gallery = gallery
        self._groups = groups
        self._room = size

    def changes(self, roster: Roster, cursors: Cursors) -> Changes:
        """Call it in a transaction, so that the digest is of the state which the changes lead to."""
        removed, suspended, versions = [], [], []
        withdrawn_to, listed_to = cursors.withdrawals, cursors.versions
        for withdrawn_to in self._scan(cursors.withdrawals):
            if (subject := withdrawn_to[1]) not in roster.versions:
                removed.append(subject)
                self._room -= ID_BYTES
            elif subject in roster.suspended:
                suspended.append(subject)
                self._room -= ID_BYTES
        is_whole = not self._gallery.changed_since(withdrawn_to, 1)
        for listed_to in self._scan(cursors.versions) if is_whole else ():
            if version := roster.versions.get(listed_to[1]):
                versions.append((listed_to[1], version))
                self._room -= VERSION_BYTES
        is_whole = is_whole and not self._gallery.changed_since(listed_to, 1)
        return Changes(
            cursors=cursors.but(withdrawals=withdrawn_to, versions=listed_to),
            from_start=cursors.versions == START,
            removed=removed,
            suspended=suspended,
            versions=versions,
            digest=roster.digest() if is_whole else None,
        )

    def _scan(self, after: Position) -> Iterator[Position]:
        for position in self._gallery.changed_since(after, SCANNED_AT_ONCE):
            if self._room <= 0:
                return
            yield position

    def copies(self, wanted: list[Want]) -> list[SubjectCopy]:
        """Each subject is read in a transaction of their own, so that writers wait for one at most."""
        found = []
        for want in wanted:
            with self._gallery.transaction():
                if self._room <= 0 or stamp_of(self._gallery.snapshot.basis) != self.basis:
                    break
                try:
                    found.append(self._copy(want))
                except StorageError:  # one subject must not cost the door the page, with its removals
                    found.append(SubjectCopy(id=want.subject, unreadable=True))
        return found

    def _copy(self, want: Want) -> SubjectCopy:
        record = records.as_seen(sound_record(self._gallery, want.subject), self._groups)
        if record is None:
            return SubjectCopy(id=want.subject)
        prints, rows = self._gallery.prints_of(record.id)
        keys = records.print_keys(prints)
        damaged = self._gallery.damaged_prints(record.id)
        copy = SubjectCopy(id=record.id, record=records.fields_of(record), print_keys=keys, damaged=damaged)
        self._room -= len(copy.packed())
        sent: list[tuple[bytes, bytes, bytes]] = []
        for number, (key, stored) in enumerate(zip(keys, prints, strict=True)):
            if want.held is not None and key not in want.held and (self._room > 0 or not sent):
                sent.append((key, stored.to_bytes(), rows[[number]].to_bytes()))
                self._room -= sum(map(len, sent[-1]))
        return copy.but(prints=sent)
