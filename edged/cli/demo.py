"""A tour on synthetic fingers, with a real daemon and a real socket. It leaves nothing behind."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from edged.api.errors import EdgedError
from edged.cli.output import PATTERNS, say, show_table

NAMES = ("ada", "bao", "chidi", "dmitri", "elif", "farah")
STRANGERS = 2


def demo() -> None:
    """Enrol and identify synthetic fingers in a scratch daemon."""
    from edged.server.child import ChildDaemon
    from edged.synthetic import Finger

    say("Starting a daemon. The first run compiles its kernels, which takes about a minute.")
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
