"""How a daemon's thread waits for a fixed time."""

import threading


def pause(seconds: float) -> None:
    """Unlike `time.sleep`, this works under libfaketime 0.9.10, with which a wrong clock is tried on a real daemon."""
    threading.Event().wait(seconds)
