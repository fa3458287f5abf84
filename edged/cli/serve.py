"""`edged serve`."""

from typing import Annotated

from typer import Option

from edged.cli import options
from edged.cli.access import refuse_foreign


def serve(
    listen: Annotated[
        list[str] | None, Option(metavar="ENDPOINT", help="Also listen at ipc://PATH or tcp://HOST:PORT. Repeatable.")
    ] = None,
    metrics: Annotated[str | None, Option(metavar="HOST:PORT", help="Where to serve metrics, or off.")] = None,
    workers: Annotated[int | None, Option(help="Requests worked on at once.")] = None,
    *,
    local: options.Local,
) -> None:
    """Run the daemon."""
    settings = local.settings(listen=listen or None, metrics=metrics, workers=workers)
    refuse_foreign(settings.data)

    from edged.server.zmq import server

    server.serve(settings)
