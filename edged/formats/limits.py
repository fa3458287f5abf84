"""The most that one file may hold. Each limit is checked before the memory that it guards is taken."""

from edged.api.files import at_most

MOST_PIXELS = 4096 * 4096
"""Most pixels in an image. A rolled print scanned at 2400 dpi fits."""
MOST_PIXELS_AT_500_DPI = 2048 * 2048
"""Most pixels once an image is brought to 500 dpi: 10 cm square, where a rolled print takes 4."""
LONGEST_SIDE_AT_500_DPI = 4096
MOST_PIXELS_A_FILE = 4 * MOST_PIXELS
"""Most pixels in all the images of one container. Ten rolled prints at 1000 dpi take about a third of this."""
MOST_MINUTIAE_A_VIEW = 1000
"""Most minutiae of one print: as many as NBIS writes. The standard records cannot hold over 255."""
MOST_PRINTS_A_FILE = 40
"""Most prints in one file: four impressions of each finger."""
MOST_PARTS_A_FILE = 1000
"""Most records of any kind in one container, skipped ones included."""


def check_pixels(width: int, height: int) -> None:
    at_most(MOST_PIXELS, width * height, f"pixels ({width}x{height})", "pixels")
