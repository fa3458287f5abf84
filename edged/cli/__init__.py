"""The `edged` command. Each module imports what is heavy inside its function, so that the light commands start fast."""

import os
import sys
import traceback
from collections.abc import Sequence
from typing import Annotated

import typer

from edged import __version__
from edged.api.errors import EdgedError, StorageError
from edged.api.wire import error_fields
from edged.cli import enroll, keys, roster, search, serve, single
from edged.cli.backup import backup
from edged.cli.check import check
from edged.cli.dedupe import dedupe
from edged.cli.demo import demo
from edged.cli.evaluate import evaluate
from edged.cli.export import export
from edged.cli.inspect import inspect
from edged.cli.options import ungrouped
from edged.cli.output import ERROR_EXIT, complain, show_json
from edged.cli.restore import restore
from edged.cli.train import train

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    demo,
    serve.serve,
    enroll.enroll,
    search.identify,
    search.verify,
    search.candidates,
    single.classify,
    single.enhance,
    roster.list_,
    roster.show,
    roster.remove,
    roster.info,
    inspect,
    evaluate,
    train,
    export,
    dedupe,
    backup,
    restore,
    check,
):
    app.command(command.__name__.rstrip("_"))(ungrouped(command))
app.add_typer(keys.app, name="keys")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"edged {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Fingerprint identification for edge machines. Exits 0 on success, 1 on no match and 2 on an error."""


def run(arguments: Sequence[str]) -> int:
    """Runs one command, and returns its exit status."""
    try:
        app(list(arguments), prog_name="edged")
    except SystemExit as ending:
        return ending.code if isinstance(ending.code, int) else ERROR_EXIT
    except (EdgedError, OSError) as failure:
        error = failure if isinstance(failure, EdgedError) else StorageError(str(failure))
        if "--json" in arguments:
            show_json({"ok": False, "error": error_fields(error)})
        complain(f"edged: {error.message} [{error.code}]")
        return ERROR_EXIT
    except Exception:
        traceback.print_exc()
        return ERROR_EXIT
    return 0


def single_threaded() -> None:
    """Requests and jobs are spread over the cores whole, so a pool of threads inside each one would only contend.

    It works only before numpy and OpenCV are imported.
    """
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(variable, "1")


def main() -> None:
    single_threaded()
    os.umask(0o077)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # for names that the locale lacks
    sys.exit(run(sys.argv[1:]))
