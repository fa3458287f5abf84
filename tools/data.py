"""The training prints, their split by finger, and where intermediate results are kept."""

import csv
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edged.core.template import DPI, Grey

ROOT = Path(__file__).resolve().parent.parent
PRINTS = Path(os.environ.get("EDGED_PRINTS", ROOT.parent / "shared/data"))
TRAIN = PRINTS / "train"
WORK = ROOT / "build/training"
MODEL = ROOT / "edged/model"
THINNED = "sd4-thinned"
_THINNED_SHRINK = 1.48
"""Whatever their manifest says, their ridges are about this much closer than in whole prints."""
HELD_OUT_PEOPLE = ("013", "076", "047")
"""Of the nine in the Neurotechnology sets: whole people, so that their neighbouring fingers calibrate the scores."""


@dataclass(frozen=True)
class Sample:
    path: Path
    source: str
    subject: str
    dpi: int
    pattern: str | None

    @property
    def family(self) -> str:
        """Sets of one family may hold the same fingers."""
        return self.source.split("-")[0]

    @property
    def finger(self) -> str:
        return f"{self.family if self.family == 'neurotech' else self.source}/{self.subject}"

    @property
    def person(self) -> str:
        """Known only in the Neurotechnology sets. Elsewhere each image stands alone."""
        return self.subject[:3] if self.family == "neurotech" else str(self.path)

    @property
    def held_out(self) -> bool:
        """No network trains on these fingers. They validate, and they set the windows."""
        if self.family == "neurotech":
            return self.person in HELD_OUT_PEOPLE
        if self.family == "fvc2004":
            return int(self.subject) > 106
        return zlib.crc32(self.finger.encode()) % 10 < 3

    def image(self) -> Grey:
        """At 500 dpi. Thinned crops are blurred back into ridges."""
        grey = cv2.imread(str(self.path), cv2.IMREAD_GRAYSCALE)
        if self.source == THINNED:
            lines = cv2.resize(255 - grey, None, fx=_THINNED_SHRINK, fy=_THINNED_SHRINK)
            return np.clip(255 - 2.5 * cv2.GaussianBlur(lines, None, 1.8), 0, 255).astype(np.uint8)
        return cv2.resize(grey, None, fx=DPI / self.dpi, fy=DPI / self.dpi, interpolation=cv2.INTER_CUBIC)


def samples(thinned: bool = False, folder: Path = TRAIN) -> list[Sample]:
    """Every training print, with the thinned crops only if asked."""
    found = [
        Sample(path.parent / row["path"], path.parent.name, row["subject"], int(row["dpi"]), row.get("pattern"))
        for path in sorted(folder.glob("*/manifest.csv"))
        for row in csv.DictReader(path.read_text().splitlines())
    ]
    if not found:
        raise SystemExit(f"No sets of prints under {folder}. Set EDGED_PRINTS as docs/data.md says.")
    return [sample for sample in found if thinned or sample.source != THINNED]
