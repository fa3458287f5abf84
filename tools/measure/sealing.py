"""What share of a search goes on opening seals, in a small encrypted gallery of synthetic prints.

    python -m tools.measure.sealing

A gallery with no key takes the same path, so the time is counted where it is spent, and not by comparing two.
"""

import tempfile
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from edged import Engine
from edged.api.errors import PoorQualityError
from edged.gallery.sealing import Seal, make_key
from edged.synthetic import Finger

FINGERS = 60


def measure(engine: Engine, label: str, seeds: range, **options: str) -> None:
    real = Seal.open
    spent = []

    def timed(seal: Seal, sealed: bytes | None, place: bytes) -> bytes | None:
        start = time.thread_time()
        value = real(seal, sealed, place)
        spent.append(time.thread_time() - start)
        return value

    images = [Finger(seed).impression(1) for seed in seeds]
    with patch.object(Seal, "open", timed):
        start = time.process_time()
        for image in images:
            with suppress(PoorQualityError):
                engine.identify(image, **options)
        whole = time.process_time() - start
    print(f"{label}: {len(spent) / len(images):.0f} seals and {sum(spent) / whole:.1%} of a search's CPU time")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        make_key(key := Path(scratch, "key"))
        with Engine(Path(scratch, "gallery"), gallery_key=key) as engine:
            for seed in range(FINGERS):
                with suppress(PoorQualityError):
                    engine.enroll(str(seed), Finger(seed).impression(0))
        with Engine(Path(scratch, "gallery"), gallery_key=key) as engine:
            engine.identify(Finger(0).impression(1))
            measure(engine, "Enrolled fingers", range(FINGERS // 2))
            measure(engine, "Strangers", range(FINGERS, FINGERS + FINGERS // 2))
            measure(engine, "Exhaustive", range(FINGERS // 2), search="exhaustive")


if __name__ == "__main__":
    main()
