"""Print how often identify misses held-out live prints that were enrolled at one size and presented at another."""

import tempfile
from pathlib import Path

import cv2

from edged import EdgedError, Engine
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

        def enroll(subject: str, data: bytes) -> None:
            try:
                engine.enroll(subject, [data], mode="replace_all", allow_duplicate=True)
            except EdgedError as error:
                print(f"{subject} was not enrolled: {error}")

        def found(data: bytes, search: str) -> str | None:
            try:
                return (engine.identify(data, search=search)["match"] or {}).get("subject")
            except EdgedError:
                return None

        for number, sample in enumerate(samples()):
            enroll(f"mirror image {number}", encoded(sample.image()[:, ::-1]))
        for enrolled, probed in SCALES:
            for finger, images in fingers.items():
                enroll(finger, encoded(images[0], enrolled))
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
