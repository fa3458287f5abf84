"""A roster is the version of each subject in a door's groups. Equal digests mean equal rosters."""

from collections.abc import Callable, Iterable, Mapping

from edged.api.errors import StorageError
from edged.fleet.protocol.messages import START, Position
from edged.fleet.protocol.records import HASH_BYTES, as_seen, hashed, version_of
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.gallery.record import Record

LOADED_AT_ONCE = 200
"""Number of records that are read in one transaction, for which writers wait."""

Groups = frozenset[str] | None


def groups_of(names: Iterable[str] | None) -> Groups:
    return None if names is None else frozenset(names)


def unreadable_version(subject: int) -> bytes:
    """The version of a subject whose record is damaged. Their groups are unknown, so they are in every roster."""
    return hashed(b"unreadable %d" % subject)


def sound_record(gallery: Gallery, subject: int) -> Record | None:
    """Raises StorageError for a damaged record, and for the stand-in of one, which must not replace a door's copy."""
    if subject in gallery.lost_records:
        raise StorageError("The subject's record is lost.", reason="damaged")
    return gallery.record(subject)


class Roster:
    def __init__(self, versions: Mapping[int, bytes] | None = None) -> None:
        self.versions: dict[int, bytes] = {}
        self.suspended: set[int] = set()
        """The subjects who are suspended, or may be, since their record is unreadable."""
        self._sum = 0
        for subject, version in (versions or {}).items():
            self.set(subject, version)

    def set(self, subject: int, version: bytes | None, *, suspended: bool = False) -> None:
        """A version of None takes the subject out."""
        self._sum += int.from_bytes(version or b"") - int.from_bytes(self.versions.pop(subject, b""))
        if version:
            self.versions[subject] = version
        (self.suspended.add if suspended else self.suspended.discard)(subject)

    def digest(self, without: Iterable[int] = ()) -> bytes:
        """The sum of the versions, which one change updates without reading the others."""
        left_out = sum(int.from_bytes(self.versions.get(subject, b"")) for subject in without)
        return ((self._sum - left_out) % (1 << 8 * HASH_BYTES)).to_bytes(HASH_BYTES)


class GalleryRosters:
    """A gallery's roster for each set of groups, kept equal to the gallery. Read a roster in a transaction."""

    def __init__(self, gallery: Gallery, on_change: Callable[[], object] = lambda: None) -> None:
        self._gallery = gallery
        self._on_change = on_change
        self._rosters: dict[Groups, Roster] = {}
        self._loading: dict[Groups, Position] = {}
        """How far the first reading of each new roster has got."""
        with gallery.transaction():
            gallery.listeners.append(self._note)

    def close(self) -> None:
        with self._gallery.transaction():
            self._gallery.listeners.remove(self._note)

    def get(self, groups: Groups) -> Roster | None:
        """None until the roster is loaded."""
        roster = self._rosters.get(groups)
        return None if groups in self._loading else roster

    def load_more(self, wanted: set[Groups]) -> bool:
        """Takes one short step towards having just the wanted rosters, and returns whether it has them."""
        with self._gallery.transaction():
            known = self._rosters
            self._loading = {each: self._loading.get(each, START) for each in wanted if not self.get(each)}
            self._rosters = {groups: known.get(groups) or Roster() for groups in wanted}
            if self._loading:
                position = min(self._loading.values())
                changed = self._gallery.changed_since(position, LOADED_AT_ONCE)
                self._read((subject for _, subject in changed), self._loading)
                self._loading = {each: max(at, changed[-1]) for each, at in self._loading.items() if changed}
                self._on_change()
            return not self._loading

    def _note(self, _: int, change: Change) -> None:
        """Records are read back, since a version is of what the gallery holds and not of what it was given."""
        for roster in self._rosters.values():
            for subject in change.gone:
                roster.set(subject, None)
        self._read((record.id for record in change.records), self._rosters)
        self._on_change()

    def _read(self, subjects: Iterable[int], into: Iterable[Groups]) -> None:
        for subject in subjects:
            try:
                record = sound_record(self._gallery, subject)
            except StorageError:
                for groups in into:
                    self._rosters[groups].set(subject, unreadable_version(subject), suspended=True)
                continue
            for groups in into:
                seen = as_seen(record, groups)
                version = version_of(seen) if seen else None
                self._rosters[groups].set(subject, version, suspended=bool(seen and seen.suspended))
