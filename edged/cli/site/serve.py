"""`edged serve`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from edged.cli import options
from edged.cli.access import refuse_foreign


def serve(
    listen: Annotated[
        list[str] | None, Option(metavar="ENDPOINT", help="Also listen at ipc://PATH or tcp://HOST:PORT. Repeatable.")
    ] = None,
    metrics: Annotated[str | None, Option(metavar="HOST:PORT", help="Where to serve metrics, or off.")] = None,
    workers: Annotated[int | None, Option(help="Decisions worked on at once.")] = None,
    http: Annotated[str | None, Option(metavar="HOST:PORT", help="Also serve HTTP and the console here.")] = None,
    http_certificate: Annotated[Path | None, Option(metavar="FILE", help="The site's TLS certificate, in PEM.")] = None,
    http_key: Annotated[Path | None, Option(metavar="FILE", help="That certificate's private key.")] = None,
    http_hosts: Annotated[
        str | None, Option(metavar="NAME,...", help="Further names by which browsers reach this machine.")
    ] = None,
    follow: Annotated[Path | None, Option(metavar="FILE", help="Be a door: a file from `edged fleet add`.")] = None,
    *,
    local: options.Local,
) -> None:
    """Run the daemon."""
    web = {"http": http, "http_certificate": http_certificate, "http_key": http_key, "http_hosts": http_hosts}
    settings = local.settings(listen=listen or None, metrics=metrics, workers=workers, follow=follow, **web)
    refuse_foreign(settings.data)

    from edged.server import daemon

    daemon.serve(settings)
