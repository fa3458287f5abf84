"""Clocks, the peer, and the prints that the benchmark sends."""

import io
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from edged.api.errors import PoorQualityError
from edged.core.template import Grey
from edged.formats.sheets import manifest

EDGED = (str(Path(sys.executable).with_name("edged")),)


def png(image: Grey | Image.Image) -> bytes:
    file = io.BytesIO()
    Image.fromarray(np.asarray(image)).save(file, "PNG")
    return file.getvalue()


def milliseconds(action: Callable[[Any], object], items: Iterable[Any]) -> list[float]:
    """The time of each call. A refusal is faster than an answer, so it is left out."""
    times = []
    for item in items:
        start = time.perf_counter()
        try:
            action(item)
        except PoorQualityError:
            continue
        times.append(1000 * (time.perf_counter() - start))
    return times


def private_megabytes(pid: int) -> float:
    """Resident memory that no file backs. The gallery's mapped pages are the kernel's to drop."""
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def nbis_extractor() -> Callable[[bytes], Any]:
    """NBIS's mindtct from a file's bytes, with its quality checks off. The result's `compare` is bozorth3."""
    import nbis

    settings = nbis.NbisExtractorSettings(
        min_quality=0.0, get_center=False, check_fingerprint=False, compute_nfiq2=False, ppi=None
    )
    return nbis.new_nbis_extractor(settings).extract_minutiae


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 3 else f"{value:.2f}"
        return f"{value:,}" if isinstance(value, int) else str(value)

    lines = (columns, ["---"] * len(columns), *rows)
    return "".join(f"| {' | '.join(map(cell, line))} |\n" for line in lines)


@dataclass(frozen=True)
class Prints:
    """One set as PNG files: each finger's first impression, its others, and mirror images, which are strangers."""

    name: str
    enrolled: dict[str, dict[str, Any]]
    mates: list[tuple[str, dict[str, Any]]]
    strangers: list[dict[str, Any]]
    originals: list[bytes]
    """The mates at the set's own resolution, for NBIS."""

    @classmethod
    def read(cls, source: Path, scale: int = 1, most: int = 80) -> "Prints":
        enrolled, mates, strangers, originals = {}, [], [], []
        for row in manifest.rows(source)[:most]:
            original = Image.open(row.path)
            image = original.resize((scale * original.width, scale * original.height), Image.Resampling.BICUBIC)
            dpi = scale * (row.dpi or 500)
            subject = f"benchmark {scale} {row.subject}"
            fields = {"data": png(image), "dpi": dpi}
            if enrolled.setdefault(subject, fields) is not fields:
                mates.append((subject, fields))
                strangers.append({"data": png(ImageOps.mirror(image)), "dpi": dpi})
                originals.append(png(original))
        return cls(f"{image.width}x{image.height}", enrolled, mates, strangers, originals)
