"""Chooses a print's resolution from those that are stated."""

from typing import NamedTuple, TypeAlias

from edged.api.files import at_most
from edged.core.template import DPI
from edged.formats.limits import LONGEST_SIDE_AT_500_DPI, MOST_PIXELS_AT_500_DPI
from edged.formats.parts import Resolution

Scale: TypeAlias = tuple[float, float]
"""What brings a print to 500 dpi, across and down."""

SCANNER_DPI = (200, 4800)
"""Range of scanners' resolutions. Outside it a header holds an editor's default, such as 1, 72 or 96."""
TOLERANCE = 0.005
"""Share by which a resolution may miss 500 dpi and be only a rounding, as in 197 pixels a centimetre."""


class Stated(NamedTuple):
    """The resolutions that are known before an image's own header is read."""

    asked: float | None = None
    record: Resolution | None = None
    default: float = DPI

    def scale(self, header: Resolution | None = None) -> Scale:
        """The scale by the caller's resolution, else the first that a scanner could have written, else the default."""
        least, most = SCANNER_DPI
        declared = filter(None, (self.record, header))
        credible = (pair for pair in declared if all(least <= round(dpi, 0) <= most for dpi in pair))
        chosen = (self.asked, self.asked) if self.asked else next(credible, (self.default, self.default))
        across, down = (1.0 if abs(dpi / DPI - 1) < TOLERANCE else DPI / dpi for dpi in chosen)
        return across, down


def scaled_size(width: int, height: int, scale: Scale) -> tuple[int, int]:
    """Raises TooLargeError."""
    across = max(1, round(width * scale[0]))
    down = max(1, round(height * scale[1]))
    at_most(MOST_PIXELS_AT_500_DPI, across * down, f"pixels at 500 dpi ({across}x{down})", "pixels")
    at_most(LONGEST_SIDE_AT_500_DPI, max(across, down), "pixels along one side at 500 dpi", "pixels")
    return across, down
