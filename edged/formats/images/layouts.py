"""Finds from the bytes themselves how a scanner laid its pixels out: the row below is the likeliest to look alike."""

from typing import NamedTuple

import numpy as np

from edged.core.template import Grey

_WIDTHS = (64, 1700)
_SAMPLE = 2**15
"""Number of pixels read from the middle of the stream: enough for twenty of the longest rows."""
_LEAST_LIKENESS = 0.3
"""Least likeness of one row's changes to the next row's."""
_ALIKE = 0.4
"""Share of the usual change between bytes within which two places in the stream behave alike."""
_DEPTHS = {8: "8 bits", 4: "4 bits", 16: "16 bits", 24: "24-bit colour", 32: "32-bit colour"}


class Fit(NamedTuple):
    pixels: Grey
    bits: int

    def advice(self, length: int, width: int | None = None, height: int | None = None) -> str:
        """What to declare in place of this width and height, for `length` bytes."""
        rows, columns = self.pixels.shape
        if rows * columns * self.bits != 8 * length:
            found = f"The bytes fit rows of {columns} pixels at {_DEPTHS[self.bits]}, but end within a row"
        else:
            found = f"The bytes fit {columns}x{rows} pixels at {_DEPTHS[self.bits]}"
        if self.bits > 8:
            return f"{found}: convert them to 8-bit grey, or send an image file."
        if (rows, columns) == (width, height):
            return f"{found}: swap `width` and `height`. If the scanner sends them by column, declare `mirrored` too."
        return f"{found}: send whole rows, with a `width` of {columns}."


def best_fit(data: bytes) -> Fit | None:
    if len(data) < _WIDTHS[0] ** 2:
        return None
    pixels, bits = _pixels(np.frombuffer(data, np.uint8))
    width = _width(pixels)
    return Fit(pixels[: len(pixels) // width * width].reshape(-1, width), bits) if width else None


def _pixels(stream: Grey) -> tuple[Grey, int]:
    """The stream's pixels and depth.

    A deep pixel's bytes differ in kind, and a 4-bit pixel lies between its neighbours.
    """
    sample = _middle(stream)
    table = sample[: len(sample) // 12 * 12].reshape(-1, 12)
    changes = [np.abs(np.roll(table, -step) - table).mean(axis=0) for step in (1, 2)]
    habits = np.stack((table.mean(axis=0), *changes))
    alike = _ALIKE * (habits[1:].mean() + 1)
    size = next((size for size in (1, 2, 3, 4) if np.abs(np.roll(habits, size, axis=1) - habits).max() < alike), 1)
    if size > 1:
        return min(
            (stream[first::size] for first in range(size)), key=lambda plane: _roughness(_middle(plane))
        ), 8 * size
    high, low = np.divmod(sample, 16)
    if np.abs(low[:-1] - high[1:]).sum() < 0.9 * np.abs(np.diff(high)).sum():
        return np.column_stack((stream & 0xF0, stream << 4)).ravel(), 4
    return stream, 8


def _middle(pixels: Grey) -> np.ndarray:
    start = max(len(pixels) - _SAMPLE, 0) // 2
    return pixels[start : start + _SAMPLE].astype(np.float32)


def _roughness(values: np.ndarray) -> float:
    """Least for the byte of a pixel that holds the image: neither constant, nor the noise of its low bits."""
    return float((np.abs(np.diff(values)).sum() + 1) / (np.abs(values - values.mean()).sum() + 1e-3))


def _width(pixels: Grey) -> int | None:
    """Slanting ridges move the likeliest step by a pixel, so one nearby that fills the last row is preferred."""
    changes = np.diff(_middle(pixels))
    longest = min(_WIDTHS[1], len(pixels) // _WIDTHS[0])
    if longest <= _WIDTHS[0] or not changes.any():
        return None
    likeness = np.fft.irfft(np.abs(np.fft.rfft(changes, _SAMPLE)) ** 2)
    # Shorter rows are looked for too, or several of them would pass for one.
    peak = _WIDTHS[0] // 2 + int(likeness[_WIDTHS[0] // 2 : longest].argmax())
    if peak < _WIDTHS[0] or likeness[peak] < _LEAST_LIKENESS * likeness[0]:
        return None
    return min(range(peak - 1, peak + 2), key=lambda width: (len(pixels) % width > 0, -likeness[width]))
