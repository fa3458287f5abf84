"""Print how often identify misses held-out live prints that were enrolled at one size and presented at another."""

import contextlib
import tempfile
from pathlib import Path

import cv2

from edged import Engine
from edged.api.errors import NotFoundError, PoorQualityError
from edged.core.template import Grey
from tools.data import samples
from tools.measure.scores import table
from tools.train.population import resized

SCALES = ((1, 1), (0.6, 0.6), (1.6, 1.6), (0.7, 1), (1, 0.726), (1, 1.4), (1, 0.5), (1, 2))
PROBES = 3
"""Of each finger."""


def encoded(image: Grey, factor: float = 1) -> bytes:
    return cv2.imencode(".png", resized(image, factor))[1].tobytes()


def main() -> None:
    fingers: dict[str, list[Grey]] = {}
    for sample in samples():
        if sample.held_out and sample.source not in ("sd4", "neurotech-crossmatch", "fvc2004-db4b"):
            fingers.setdefault(sample.finger, []).append(sample.image())
    rows = []
    with tempfile.TemporaryDirectory() as folder, Engine(Path(folder) / "gallery") as engine:

        def found(data: bytes, search: str) -> str | None:
            try:
                return (engine.identify(data, search=search)["match"] or {}).get("subject")
            except PoorQualityError:
                return None

        for number, sample in enumerate(samples()[::3]):
            with contextlib.suppress(PoorQualityError):
                engine.enroll(f"mirror image {number}", [encoded(sample.image()[:, ::-1])], allow_duplicate=True)
        for enrolled, probed in SCALES:
            for finger, images in fingers.items():
                with contextlib.suppress(NotFoundError):
                    engine.remove(finger)
                with contextlib.suppress(PoorQualityError):
                    engine.enroll(finger, [encoded(images[0], enrolled)], allow_duplicate=True)
            probes = [
                (name, encoded(each, probed)) for name, images in fingers.items() for each in images[1 : 1 + PROBES]
            ]
            missed = [(name, data) for name, data in probes if found(data, "cascade") != name]
            lost = sum(found(data, "exhaustive") == name for name, data in missed)
            rows.append([enrolled, probed, *(f"{100 * count / len(probes):.1f}" for count in (len(missed), lost))])
        print(f"{len(probes)} probes of {len(fingers)} fingers, among {engine.info()['prints']:,} prints")
    table(["Enrolled at", "Probed at", "Missed %", "Of which an exhaustive search finds, %"], rows)


if __name__ == "__main__":
    main()
