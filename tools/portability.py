"""Shows that a gallery gives the same decisions on another machine: `record` on one, and `compare` on the other."""

import argparse
import json
import platform
import sys
from pathlib import Path

from PIL import Image

from edged import Engine
from edged.synthetic import Finger

ENROLLED = 8
STRANGERS = 4


def decisions(folder: Path) -> dict[str, dict]:
    with Engine(folder / "gallery", create=False) as engine:
        replies = {probe.stem: engine.identify(probe) for probe in sorted(folder.glob("*.png"))}
    return {
        probe: {"match": reply["match"] and reply["match"]["subject"], "score": reply["candidates"][0]["score"]}
        for probe, reply in replies.items()
    }


def record(folder: Path) -> None:
    with Engine(folder / "gallery") as engine:
        for number in range(ENROLLED + STRANGERS):
            finger = Finger(number)
            Image.fromarray(finger.impression(1)).save(folder / f"finger-{number}.png")
            if number < ENROLLED:
                engine.enroll(f"finger-{number}", finger.impression(0))
    (folder / "decisions.json").write_text(json.dumps({"machine": platform.machine(), "decisions": decisions(folder)}))


def compare(folder: Path) -> None:
    recorded = json.loads((folder / "decisions.json").read_text())
    there, here = recorded["decisions"], decisions(folder)
    same = sum(here[probe]["match"] == there[probe]["match"] for probe in there)
    matched = sum(decision["match"] == probe for probe, decision in here.items())
    drift = max(abs(here[probe]["score"] - there[probe]["score"]) for probe in there)
    print(
        f"From {recorded['machine']} to {platform.machine()}: {same} of {len(there)} decisions are the same, "
        f"{matched} of {ENROLLED} mates match, and best scores differ by at most {drift:.2f}."
    )
    sys.exit(same < len(there) or matched < ENROLLED)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=("record", "compare"))
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    {"record": record, "compare": compare}[arguments.step](arguments.folder)
