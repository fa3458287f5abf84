"""What `edged enroll SHEET` and `edged update --manifest` share: their options, and their way to the gallery."""

from collections.abc import Iterator, Set
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Option

from edged.api.errors import BadRequestError, EdgedError, NotFoundError
from edged.api.operations import Operations
from edged.api.settings import Settings
from edged.cli.access import reach, refuse_converting
from edged.cli.output import complain
from edged.formats.sheets.dates import Order

if TYPE_CHECKING:
    from edged.cli.subjects.report import Report
    from edged.formats.sheets.manifest import Exists
    from edged.formats.sheets.person import Person

COLUMN = "Say what a sheet's column holds, as in 'subject=Staff no.' or 'ignore=Status'. It may be repeated."


@dataclass(frozen=True)
class SheetOptions:
    column: Annotated[list[str] | None, Option(metavar="FIELD=HEADING", help=COLUMN)] = None
    worksheet: Annotated[str | None, Option(metavar="NAME", help="The worksheet to read, if several list people.")] = (
        None
    )
    dry_run: Annotated[bool, Option("--dry-run", help="Show what a sheet would change, and change nothing.")] = False

    def refuse_any(self, place: str) -> None:
        """Raises if an option was given. One that is passed over, above all --dry-run, would mislead."""
        for name, value in vars(self).items():
            if value:
                raise BadRequestError(f"--{name.replace('_', '-')} goes with {place}.", reason="usage")

    def people(self, sheet: Path, order: Order | None, exists: "Exists | None") -> "list[Person]":
        from edged.formats.sheets import manifest
        from edged.formats.sheets.table import Hints

        hints = Hints(self.column or (), self.worksheet, order)
        return manifest.people(sheet, manifest.content_of(sheet), hints, complain, exists)


@contextmanager
def reach_for_sheet(settings: Settings, report: "Report", names: Set[str], *, create: bool) -> Iterator[Operations]:
    """The gallery, or its stand-in for a dry run. The records of `names` are read ahead, as `Prefetched` describes."""
    from edged.gallery.reader import Reader
    from edged.jobs.prefetching import Prefetched
    from edged.jobs.rehearsal import Rehearsal

    with ExitStack() as stack:
        if not report.dry_run:
            yield Prefetched(stack.enter_context(reach(settings, create=create)), names, newcomers=create)
            return
        refuse_converting(settings)
        try:
            gallery = stack.enter_context(reach(settings))
        except NotFoundError as error:
            if not (create and error.reason == "no_gallery"):
                raise
            complain(f"There is no gallery at {settings.data} yet.")
            settings = replace(settings, data=Path(stack.enter_context(TemporaryDirectory())), gallery_key=None)
            gallery = stack.enter_context(reach(settings, create=True))
        histories, unknown = None, report.unknown
        if not (settings.connect or settings.key):
            with suppress(EdgedError, OSError), Reader(settings.data, settings.gallery_key) as reader:
                histories = reader.histories()
                if reader.state.histories_since:
                    unknown.append("A real run may give less to a record that was last edited before edged 0.3.")
        if histories is None:
            unknown.append(
                "This dry run cannot read the gallery's files, so it does not know what was decided here since "
                "the last sheet. A real run keeps that, and may change less than is shown."
            )
        about = gallery.info()
        if about["groups"] or about["role"] != "operator":
            unknown.append("This dry run does not know all that the key may not store. A real run may refuse more.")
        yield Rehearsal(Prefetched(gallery, names, newcomers=create), histories or {})
