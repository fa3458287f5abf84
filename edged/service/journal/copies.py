"""The journal in the hands of a command: its way into a backup, and into a gallery that gets another key.

A gallery that is lost takes its key along, so `secrets` are those of any galleries that the journal may belong to.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import apsw

from edged.api.errors import EdgedError
from edged.gallery.folder import secret_of
from edged.gallery.history import Journalled
from edged.service.journal import damage, legacy, notes, queries
from edged.service.journal.database import FAILURES, FILE, UNREADABLE, connect, key_of, storage_error, transaction


def secrets_of(folder: Path, *keys: Path | None) -> list[bytes]:
    """The secret of the gallery in a folder, or nothing if none of the keys opens it."""
    for key in keys:
        with suppress(EdgedError):
            return [secret_of(folder, key)]
    return []


def back_up_journal(folder: Path, backup: Path, secret: bytes) -> list[str]:
    """Copies the journal, and returns what was wrong with it. Damage must not cost the gallery its backup."""
    waiting = notes.waiting(folder)
    problems = []
    with _storage_errors():
        try:
            if (folder / FILE).exists() and not damage.copy(folder, [key_of(secret)], backup / FILE, key_of(secret)):
                problems.append("The journal is damaged. The backup has those of its events that can be read.")
        except UNREADABLE as error:
            problems.append(f"{storage_error(error).message} It is not in the backup.")
        if waiting or (backup / FILE).exists():
            with closing(connect(backup / FILE, key_of(secret))) as copy, transaction(copy):
                notes.insert_new(copy, waiting.values())
                copy.execute("DELETE FROM marks WHERE name = 'identity'")
    return problems


def carry_journal(folder: Path, secrets: Sequence[bytes], new: Path, secret: bytes) -> None:
    """Puts a folder's journal into `new`, a gallery that is about to replace another, under that gallery's secret.

    One that none of the secrets opens stays as it is, and the gallery's next owner sets it aside.
    """
    with _storage_errors(), suppress(*UNREADABLE):
        if (folder / FILE).exists() and not damage.copy(folder, _keys(secrets), new / FILE, key_of(secret)):
            damage.tell_of_loss(new)


def restore_journal(backup: Path, folder: Path, secrets: Sequence[bytes], new: Path, secret: bytes) -> None:
    """Gives `new` the present journal, which knows what happened after the backup, or else the backup's."""
    if not (folder / FILE).exists() or _last(folder, secrets) == 0:  # a new site's daemon has made an empty one
        carry_journal(backup if (backup / FILE).exists() else folder, secrets, new, secret)
    elif legacy.is_plaintext(folder / FILE) or _last(folder, [secret]) is None:
        carry_journal(folder, secrets, new, secret)


def journalled(folder: Path, secrets: Sequence[bytes]) -> Journalled:
    """What a folder's journal knows of removals and changes. A missing or damaged one knows nothing."""
    with suppress(apsw.Error, *UNREADABLE), _reading(folder, secrets) as database:
        return Journalled(queries.departures(database), queries.changes(database), queries.hours(database))
    return Journalled()


def last_time(folder: Path, secrets: Sequence[bytes]) -> float | None:
    """The time of the last event in a folder's journal."""
    with suppress(apsw.Error, *UNREADABLE), _reading(folder, secrets) as database:
        return queries.last_time(database)
    return None


def journal_fault(folder: Path, secrets: Sequence[bytes]) -> str | None:
    """What is wrong with a folder's journal. Without a secret nothing can be said of an encrypted one."""
    is_closed = not secrets and (folder / FILE).exists() and not legacy.is_plaintext(folder / FILE)
    return None if is_closed else damage.fault(folder, _keys(secrets))


def repair_journal(folder: Path, secret: bytes) -> None:
    """Replaces a damaged journal by its sound events. The caller must own the gallery."""
    if journal_fault(folder, [secret]):
        with _storage_errors():
            damage.rebuild(folder, key_of(secret))
        notes.note(folder, "repair", reason="journal")


def _last(folder: Path, secrets: Sequence[bytes]) -> int | None:
    with suppress(apsw.Error, *UNREADABLE), _reading(folder, secrets) as database:
        return queries.last(database)
    return None


def _keys(secrets: Sequence[bytes]) -> list[bytes]:
    return list(map(key_of, secrets))


def _reading(folder: Path, secrets: Sequence[bytes]) -> closing[apsw.Connection]:
    return closing(damage.connect_to_read(folder, _keys(secrets)))


@contextmanager
def _storage_errors() -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        raise storage_error(error) from error
