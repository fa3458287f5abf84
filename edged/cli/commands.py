"""Every command, in the order of `edged --help`."""

from collections.abc import Sequence
from typing import Annotated

import typer

from edged import __version__
from edged.api.errors import BadRequestError
from edged.cli import enroll, fleet, keys, people, roster, search, serve, single
from edged.cli.backup import backup
from edged.cli.check import check
from edged.cli.console import console
from edged.cli.dedupe import dedupe
from edged.cli.demo import demo
from edged.cli.encrypt import encrypt
from edged.cli.evaluate import evaluate
from edged.cli.events import events
from edged.cli.export import export
from edged.cli.inspect import inspect
from edged.cli.joining import import_
from edged.cli.options import ungrouped
from edged.cli.output import say
from edged.cli.restore import restore
from edged.cli.scan import scan
from edged.cli.train import train

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)
for command in (
    demo,
    serve.serve,
    console,
    enroll.enroll,
    enroll.assess,
    search.identify,
    search.verify,
    search.candidates,
    scan,
    single.classify,
    single.enhance,
    roster.list_,
    roster.show,
    people.update,
    people.merge,
    roster.remove,
    roster.info,
    events,
    inspect,
    evaluate,
    train,
    export,
    import_,
    dedupe,
    backup,
    restore,
    check,
    encrypt,
):
    app.command(command.__name__.rstrip("_"))(ungrouped(command))
app.add_typer(keys.app, name="keys")
app.add_typer(fleet.app, name="fleet")


def _print_version(asked: bool) -> None:
    if asked:
        say(f"edged {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Fingerprint identification for edge machines. Exits 0 on success, 1 on no match and 2 on an error."""


def invoke(arguments: Sequence[str]) -> int:
    """Goes round typer's own `main`, which exits with 1 for a closed pipe and for any EOFError."""
    root = typer.main.get_command(app)
    try:
        with root.make_context("edged", list(arguments)) as context:
            root.invoke(context)
    except typer.Exit as ending:
        return ending.exit_code
    except typer.TyperException as mistake:
        path = getattr(getattr(mistake, "ctx", None), "command_path", "edged")
        message = mistake.format_message()
        if message.startswith("Usage:"):
            typer.echo(message, err=True)
            message = "Name a command."
        raise BadRequestError(
            f"{message.rstrip('.')}. See `{path} --help`.".replace("?.", "?"), reason="usage"
        ) from None
    return 0
