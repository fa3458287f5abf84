"""Another vendor's minutiae of the training prints, from NBIS, to train and calibrate the search of records."""

import functools
import pickle
from pathlib import Path

import cv2
import nbis
import numpy as np

from edged.core.template import Minutiae
from tools.data import WORK, Sample, samples

FILE = WORK / "vendor.pickle"
_LEAST_RELIABILITY = 0.15
"""NBIS reports many false minutiae below this, which commercial extractors leave out."""


@functools.cache
def _extractor() -> nbis.NbisExtractor:
    settings = nbis.NbisExtractorSettings(
        min_quality=_LEAST_RELIABILITY, get_center=False, check_fingerprint=False, compute_nfiq2=False, ppi=None
    )
    return nbis.new_nbis_extractor(settings)


def nbis_minutiae(sample: Sample) -> Minutiae:
    found = _extractor().extract_minutiae(cv2.imencode(".png", sample.image())[1].tobytes())
    rows = [(each.x(), each.y(), np.radians(-each.angle() % 360), 0, each.reliability()) for each in found.get()]
    return np.array(rows, np.float32).reshape(-1, 5)


def load() -> dict[Path, Minutiae]:
    """By image. They are extracted on first use."""
    if not FILE.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        FILE.write_bytes(pickle.dumps({sample.path: nbis_minutiae(sample) for sample in samples()}))
    return pickle.loads(FILE.read_bytes())
