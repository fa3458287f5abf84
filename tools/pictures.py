"""Draws the docs' pictures of a synthetic finger with `edged inspect`: python -m tools.pictures"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from edged.cli import run
from edged.synthetic import Finger

FOLDER = Path(__file__).resolve().parent.parent / "docs" / "pictures"
LEVEL_STEP = 15
"""Fewer levels make the files much smaller, and unlike a palette keep greys neutral."""


def main() -> None:
    finger = Finger(1, "L")
    FOLDER.mkdir(exist_ok=True)
    with TemporaryDirectory() as scratch:
        files = [f"{scratch}/{number}.png" for number in range(2)]
        for number, file in enumerate(files):
            Image.fromarray(finger.impression(number)).save(file)
        for name, prints in (("stages.png", files[:1]), ("match.png", files)):
            if status := run(["inspect", *prints, "--output", str(FOLDER / name), "--data", f"{scratch}/none"]):
                sys.exit(status)
            coarse = Image.open(FOLDER / name).point(lambda level: round(level / LEVEL_STEP) * LEVEL_STEP)
            coarse.save(FOLDER / name, optimize=True)
        card = Image.new("L", (640, 600), 240)
        card.paste(Image.open(files[0]), (150, 100))
        card.rotate(-15, Image.Resampling.BICUBIC, fillcolor=240).save(files[0])
        if status := run(["inspect", files[0], "--watson", "--output", files[1], "--data", f"{scratch}/none"]):
            sys.exit(status)
        Image.open(files[1]).reduce(2).save(FOLDER / "watson.jpg")


if __name__ == "__main__":
    main()
