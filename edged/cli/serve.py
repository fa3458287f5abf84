from typing import Annotated

from typer import Option

from edged.cli.access import refuse_foreign
from edged.cli.options import Config, Data
from edged.settings import Settings


def serve(
    data: Data = None,
    listen: Annotated[
        list[str] | None, Option(metavar="ENDPOINT", help="Also listen at ipc://PATH or tcp://HOST:PORT. Repeatable.")
    ] = None,
    metrics: Annotated[str | None, Option(metavar="HOST:PORT", help="Where to serve metrics, or off.")] = None,
    workers: Annotated[int | None, Option(help="Requests worked on at once.")] = None,
    config: Config = None,
) -> None:
    """Run the daemon."""
    settings = Settings.load(config, data=data, listen=listen or None, metrics=metrics, workers=workers)
    refuse_foreign(settings.data)

    from edged.daemon import server

    server.serve(settings)
