"""Rebuild every file of the model from nothing, in one seeded run."""

import argparse
import shutil
import subprocess
import sys
import time

from tools.data import MODEL, WORK, samples

STEPS = (
    "flow",
    "corpus",
    "minutiae",
    "descriptors",
    "centroids",
    "pattern",
    "signature",
    "finger_test",
    "scores",
    "small",
)
"""Each needs only what those before it wrote."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.train", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--resume", choices=STEPS, help="keep what the earlier steps wrote, and go on from this one")
    arguments = parser.parse_args()
    samples()  # says where the prints belong, before anything is deleted
    if not arguments.resume:
        shutil.rmtree(WORK, ignore_errors=True)
        for file in MODEL.glob("*.npz"):
            file.unlink()
    for step in STEPS[STEPS.index(arguments.resume or STEPS[0]) :]:
        start = time.monotonic()
        # A process apiece, since each loads the model once.
        if subprocess.run([sys.executable, "-m", f"tools.train.{step}", "--seed", str(arguments.seed)]).returncode:
            raise SystemExit(f"The step {step} failed. Go on with --resume {step}, or restore {MODEL} from git.")
        print(f"== {step}: {(time.monotonic() - start) / 60:.1f} minutes", flush=True)


if __name__ == "__main__":
    main()
