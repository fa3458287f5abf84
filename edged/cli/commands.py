"""Every command, in the order of `edged --help`."""

from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Annotated

import typer

from edged import __version__
from edged.api.errors import BadRequestError
from edged.cli.options import ungrouped
from edged.cli.output import say

COMMANDS = {
    "demo": "site.demo.demo",
    "serve": "site.serve.serve",
    "console": "site.console.console",
    "enroll": "subjects.enroll.enroll",
    "assess": "subjects.enroll.assess",
    "identify": "prints.search.identify",
    "verify": "prints.search.verify",
    "admit": "prints.search.admit",
    "candidates": "prints.search.candidates",
    "scan": "prints.scan.scan",
    "classify": "prints.single.classify",
    "enhance": "prints.single.enhance",
    "list": "subjects.listing.list_",
    "show": "subjects.listing.show",
    "update": "subjects.editing.update",
    "merge": "subjects.editing.merge",
    "remove": "subjects.listing.remove",
    "disclose": "subjects.disclosing.disclose",
    "groups": "site.groups.groups",
    "set-group": "site.groups.set_group",
    "explain": "site.groups.explain",
    "info": "subjects.listing.info",
    "events": "site.events.events",
    "clock": "site.clock.clock",
    "inspect": "prints.inspect.inspect",
    "evaluate": "prints.evaluate.evaluate",
    "train": "prints.train.train",
    "export": "subjects.export.export",
    "import": "subjects.joining.import_",
    "dedupe": "subjects.dedupe.dedupe",
    "backup": "storage.backup.backup",
    "restore": "storage.restore.restore",
    "check": "storage.check.check",
    "encrypt": "storage.encrypt.encrypt",
    "keys": "site.keys.app",
    "fleet": "site.fleet.app",
}
"""Where in this package each is: a function, or a Typer with commands of its own."""


def _print_version(asked: bool) -> None:
    if asked:
        say(f"edged {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Fingerprint identification for edge machines. Exits 0 on success, 1 on no match and 2 on an error."""


def _application(names: Iterable[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, callback=_root)
    for name in names:
        module, _, attribute = COMMANDS[name].rpartition(".")
        command = getattr(import_module(f"edged.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(ungrouped(command))
    return app


def invoke(arguments: Sequence[str]) -> int:
    """Goes round typer's own `main`, which exits with 1 for a closed pipe and for any EOFError."""
    # Loading only the command that is named saves a quarter of a light one's time.
    root = typer.main.get_command(_application(COMMANDS.keys() & arguments[:1] or COMMANDS))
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
