"""`edged export`: enrolled prints as standard minutiae records."""

import re
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from edged.api.errors import BadRequestError, NotFoundError
from edged.api.operations import Operations
from edged.cli import options
from edged.cli.access import reach
from edged.cli.output import progress, say, show_json

Edition = Literal["iso2005", "iso2011", "ansi2004", "ansi2009"]
Impression = Literal["live-plain", "live-rolled", "inked-plain", "inked-rolled", "swipe"]
NAME_LETTERS = 40
"""How much of a subject's name goes into its files' names. The manifest holds it whole."""


def export(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="A new or empty folder for the records.")],
    subjects: Annotated[list[str] | None, Argument(metavar="[SUBJECT]...", help="Everyone, if none is named.")] = None,
    edition: Annotated[Edition, Option("--format", help="ISO/IEC 19794-2 or ANSI 378, by year.")] = "iso2005",
    per_subject: Annotated[bool, Option("--per-subject", help="One record a subject, with a view a print.")] = False,
    impression: Annotated[
        Impression | None, Option(help="How the prints were taken whose files did not say, as bare images do not.")
    ] = None,
    *,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Write enrolled prints as ISO or ANSI minutiae records, with a manifest that `edged enroll` reads."""
    from edged.formats.export.spreadsheet import write_csv

    if folder.exists() and any(folder.iterdir()):
        raise BadRequestError(f"{folder} is not empty: name a new folder.")
    with reach(target.settings()) as gallery:
        names = list(dict.fromkeys(gallery.get(name)["subject"] for name in subjects or ())) or list(gallery.subjects())
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        rows: list[tuple[str, str, int | None]] = []
        for name in progress(names, len(names), "Exporting"):
            for finger, record in _records(gallery, name, edition, per_subject, impression):
                # The number keeps apart names that differ only in case, or in what a file name cannot hold.
                label = re.sub(r"\W", "-", name[:NAME_LETTERS])
                file = f"{len(rows) + 1:06}-{label}.{edition.rstrip('0123456789')}"
                (folder / file).write_bytes(record)
                rows.append((file, name, finger))
    manifest = folder / "manifest.csv"
    with manifest.open("w", encoding="utf-8-sig", newline="") as table:
        write_csv(table, ("path", "subject", "finger"), rows)
    exported = len({name for _, name, _ in rows})
    if json:
        show_json({"subjects": exported, "records": len(rows), "manifest": str(manifest)})
    else:
        say(f"Subjects: {exported:,}. Records: {len(rows):,}, listed in {manifest}.")


def _records(
    gallery: Operations, subject: str, edition: str, together: bool, taken: str | None
) -> list[tuple[int | None, bytes]]:
    """Each record with its finger position, if it has just one. A subject removed meanwhile has none."""
    from edged.core.packing import unpack
    from edged.formats.export.minutiae_records import write
    from edged.formats.standards.impressions import NAMED, UNKNOWN

    try:
        stored = gallery.call("templates", subject=subject)["prints"]
    except NotFoundError:
        return []
    assumed = {UNKNOWN: NAMED[taken]} if taken else {}
    prints = [
        (print_["finger"], unpack(print_["template"]), assumed.get(print_["impression"], print_["impression"]))
        for print_ in stored
    ]
    if together and prints:
        return [(None, write(prints, edition))]
    return [(print_[0], write([print_], edition)) for print_ in prints]
