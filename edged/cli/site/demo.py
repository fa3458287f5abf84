"""A tour on synthetic fingers, with a real daemon and a real socket. It leaves nothing behind."""

import os
import signal
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from edged.api.errors import BadRequestError, EdgedError
from edged.cli.output import PATTERNS, say, show_table

NAMES = ("ada", "bao", "chidi", "dmitri", "elif", "farah")
STRANGERS = 2


def demo(
    console: Annotated[bool, Option("--console", help="Open the console on a made-up site, until Ctrl-C.")] = False,
    port: Annotated[
        int, Option(min=0, max=65535, help="For the console. [default: any free one]", show_default=False)
    ] = 0,
) -> None:
    """Enrol and identify synthetic fingers in a scratch daemon."""
    if console and not all(map(find_spec, ("jinja2", "pybase64", "python_multipart", "starlette", "uvicorn"))):
        raise BadRequestError("The console needs an extra: pip install '.[web]'", reason="extra")
    say("Starting a daemon. The first run compiles its kernels, which takes about half a minute.")
    if console:
        with suppress(KeyboardInterrupt):
            _site(port)
    else:
        _tour()


def _site(port: int) -> None:
    import webbrowser

    from edged.cli.site.console import sign_in_link
    from edged.server.child import ChildDaemon
    from edged.server.demo import DemoSite

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        TemporaryDirectory(prefix="edged-") as scratch,
        ChildDaemon(Path(scratch, "gallery"), "--http", f"127.0.0.1:{port}") as daemon,
    ):
        site = DemoSite(daemon.client, daemon.ready["http"])
        say("Enrolling synthetic people.")
        site.populate()
        site.write_samples(Path(scratch, "samples"))
        link = sign_in_link(daemon.client)["url"]
        say(f"Sign in: {link}")
        say(f"For another link: edged console --data {daemon.data}")
        say(
            f"Prints to try on Identify, Enrol and Upload are in {scratch}/samples. Ctrl-C ends it, and deletes it all."
        )
        if sys.stdout.isatty() and (sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)):
            webbrowser.open(sign_in_link(daemon.client)["url"])
        site.live()


def _tour() -> None:
    from edged.server.child import ChildDaemon
    from edged.synthetic import Finger

    with TemporaryDirectory(prefix="edged-") as scratch, ChildDaemon(Path(scratch, "gallery")) as daemon:
        fingers = [Finger(seed) for seed in range(len(NAMES) + STRANGERS)]
        say(f"Enrolling {len(NAMES)} synthetic fingers over {daemon.endpoint}")
        for name, finger in zip(NAMES, fingers, strict=False):
            (stored,) = daemon.client.enroll(name, finger.impression(0))["prints"]
            say(f"  {name}: {PATTERNS[stored['pattern']]}, quality {stored['quality']}")

        say("Identifying a new impression of each, and strangers:")
        owners = (*NAMES, *["a stranger"] * STRANGERS)
        rows = []
        for owner, finger in zip(owners, fingers, strict=True):
            probe = finger.impression(1)
            start = time.perf_counter()
            reply = daemon.client.identify(probe)
            milliseconds = 1000 * (time.perf_counter() - start)
            answer = reply["match"]["subject"] if reply["match"] else "a stranger"
            best = max((candidate["score"] for candidate in reply["candidates"]), default=0.0)
            rows.append((owner, answer, best, reply["threshold"], milliseconds))
    show_table(("finger of", "identified as", "best score", "threshold", "ms"), rows)
    if wrong := sum(owner != answer for owner, answer, *_ in rows):
        raise EdgedError(f"{wrong} of {len(rows)} answers are wrong.")
    say(f"All {len(rows)} answers are right. Next: edged enroll FOLDER, then edged serve.")
