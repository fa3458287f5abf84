"""Times reading one synthetic print in each format: python -m tools.benchmark.formats"""

import io
import statistics
from typing import Any

import _wsq
import cv2
from PIL import Image

from edged.formats import read
from edged.synthetic import Finger
from tools.benchmark.measuring import milliseconds, table

FORMATS = {"PNG": "PNG", "BMP": "BMP", "TIFF": "TIFF", "JPEG": "JPEG", "WSQ": "WSQ", "JPEG 2000": "JPEG2000"}
SIZES = {500: (336, 400), 1000: (1600, 1500)}
"""By resolution: a plain impression, and a rolled one."""
REPEATS = 30


def median_ms(image: Image.Image, format: str | None, dpi: int) -> float:
    options: dict[str, Any] = {"dpi": dpi}
    file = io.BytesIO()
    if format == "WSQ":  # Pillow 13.1 cannot save through its plug-in
        file.write(_wsq.compress(image.tobytes(), image.height, image.width, 12))
    elif format:
        image.save(file, format)
    else:
        file.write(image.tobytes())
        options |= {"width": image.width, "height": image.height}
    return statistics.median(milliseconds(lambda data: read(data, **options), [file.getvalue()] * REPEATS))


def main() -> None:
    cv2.setNumThreads(1)
    print_ = Image.fromarray(Finger(0).impression(0))
    images = {dpi: print_.resize(size) for dpi, size in SIZES.items()}
    rows = (
        (name, *(median_ms(image, format, dpi) for dpi, image in images.items()))
        for name, format in ({"Raw": None} | FORMATS).items()
    )
    print(table(("Median ms", *(f"{width} x {height} at {dpi} dpi" for dpi, (width, height) in SIZES.items())), rows))


if __name__ == "__main__":
    main()
