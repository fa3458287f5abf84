"""`edged encrypt`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from edged.api.errors import BadRequestError, StorageError
from edged.cli import options
from edged.cli.access import refuse_foreign
from edged.cli.output import progress, say, show_json


def encrypt(
    recovery_key: Annotated[
        Path | None, Option(metavar="FILE", help="A second key, to keep off this machine. It is made if it is missing.")
    ] = None,
    old_key: Annotated[
        Path | None, Option(metavar="FILE", help="Opens the gallery now, where neither of the new keys does.")
    ] = None,
    *,
    local: options.Local,
    json: options.Json = False,
) -> None:
    """Encrypt the gallery for the key file that gallery_key names, or change its keys. Stop the daemon first."""
    from edged.gallery.folder import exists, secret_of
    from edged.gallery.maintenance import encrypting
    from edged.service.journal import note
    from edged.service.journal.copies import carry_journal, secrets_of

    folder, key = local.files()
    if key is None:
        raise BadRequestError("Name the key's file with --gallery-key or gallery_key. It is made if it is missing.")
    refuse_foreign(folder)
    new = not exists(folder)

    def complete(staged: Path) -> None:
        carry_journal(folder, secrets_of(folder, old_key, key, recovery_key), staged, secret_of(staged, key))

    try:
        made = encrypting.encrypt(folder, key, recovery_key, old_key, progress, complete)
    except StorageError as error:
        if not (new or old_key) and (error.reason == "wrong_key" or (error.reason == "key_file" and not key.exists())):
            error.message += " To change the key, give the present one as --old-key."
        raise
    if not new:
        note(folder, "encrypt")
    if json:
        show_json({"encrypted": True, "new_gallery": new, "made": list(map(str, made))})
        return
    for path in made:
        say(f"Made the key {path}.")
    say(f"Made a new, empty, encrypted gallery in {folder}." if new else f"Encrypted the gallery in {folder}.")
    say(f"The daemon needs the setting gallery_key = {key}.")
    if recovery_key:
        say(f"Move {recovery_key} off this machine. With it, a backup can be restored anywhere.")
    else:
        say(f"There is no recovery key. Keep a copy of {key} off this machine: no backup opens without it.")
    if not new:
        say("Earlier backups are as they were. Make a new one, and delete those.")
