"""The evidence for and against a locked press: some for each cell of the overlap, and some for the whole.

Any two fingers can agree in their smooth flow. A finger's own are its minutiae, the small bends and swellings of its
ridges, and the creases that dim them.
"""

import math

import numpy as np

from edged.core.kernels import kernel
from edged.core.sampling import interpolate
from edged.core.template import Floats
from edged.matching.small.locking import Lock, carried, slopes
from edged.matching.small.patches import Press, Target
from edged.matching.small.placing import Placing
from edged.matching.small.skin import DEPTH, SPIRAL_X, SPIRAL_Y, STRAIGHTNESS, SWELL, WIGGLE, Skin
from edged.matching.small.waves import CONFIDENCE, PHASE, WAVE_X, WAVE_Y, wave_at

CELL_EVIDENCE = 37
WHOLE_EVIDENCE = 10
_AROUND, _DETAILS = 18, 27
"""Indices at which a cell's own measures end, and then the measures of its neighbourhood."""

# The planes that are blurred over a neighbourhood. The last three are two each: the press's, and the target's.
_CELLS, _WEIGHT, _IN_PHASE, _SLIP_X, _SLIP_Y, _SHARED_SPIRAL, _SPIRALS, _SHARED_DETAIL, _MISFIT = range(9)
_LINKS, _SIMILARITY = 9, 10
_WIGGLES, _SWELLS, _CONFIDENCES = 11, 13, 15
_PLANES = 17


@kernel
def gather(press: Press, target: Target, placing: Placing, lock: Lock) -> tuple[Floats, Floats]:
    """(cells, CELL_EVIDENCE) and (WHOLE_EVIDENCE,), all of about unit size."""
    rows, columns = press.numbers.shape
    evidence = np.empty((len(press.anchors) // 2, CELL_EVIDENCE), np.float32)
    planes = np.zeros((rows, columns, _PLANES), np.float32)
    count = 0
    for y, x in np.argwhere(press.numbers >= 0):
        count += _cell(press.skin, target.skin, lock, x, y, evidence[count], planes[y, x])
    for link in placing.links:
        planes[int(link[1]), int(link[0]), _LINKS] += 1
        planes[int(link[1]), int(link[0]), _SIMILARITY] += link[6]
    near = _spread(planes)
    far = _spread(_spread(near))
    for index, (y, x) in enumerate(np.argwhere(planes[:, :, _CELLS])):
        _neighbourhood(near[y, x], far[y, x], evidence[index, _AROUND:])
        _details(planes[y, x], near[y, x], far[y, x], evidence[index, _DETAILS:])
    sizes = (
        math.log(len(press.anchors) / 500),
        math.log(len(target.anchors) / 100),
        math.sqrt(count / 100) - 1,
        2 * count / len(press.anchors),
    )
    return evidence[:count], np.array((placing.strength / 2,) + sizes + _distortion(lock), np.float32)  # noqa: RUF005


@kernel
def _distortion(lock: Lock) -> tuple[float, float, float, float, float]:
    """How far the lock departs from the placing: in scale, turn, shear, bend and shift."""
    x, y = lock.bend[:6], lock.bend[6:]
    stretch = complex(x[1] + y[2], y[1] - x[2]) * lock.turn.conjugate()
    bend = math.sqrt((x[3:] ** 2 + y[3:] ** 2).sum())
    return (
        abs(stretch.real),
        abs(stretch.imag),
        math.hypot(x[1] - y[2], y[1] + x[2]),
        2 * bend,
        2 * math.hypot(x[0], y[0]),
    )


@kernel
def _cell(press: Skin, target: Skin, lock: Lock, x: int, y: int, out: Floats, planes: Floats) -> bool:
    """Fills in the cell's own measures and its planes, if it lies on the target."""
    wave, own = press.waves[y, x], press.traits[y, x]
    normal = complex(wave[WAVE_X], wave[WAVE_Y])
    at, like = carried(lock, x, y), lock.turn * normal
    u, v, phase, confidence = wave_at(target.waves, at.real, at.imag, like.real, like.imag)
    if confidence <= 0:
        return False
    traits = interpolate(target.traits, np.float32(at.real), np.float32(at.imag))
    course = target.course[int(at.imag + 0.5), int(at.real + 0.5)]
    across, down = slopes(lock, x, y)
    misfit = complex(u * across.real + v * across.imag, u * down.real + v * down.imag) / normal - 1
    slip = np.float32(wave[PHASE] + lock.polarity - phase)
    cosine, sine = math.cos(slip), math.sin(slip)
    spiral, other = lock.turn * complex(own[SPIRAL_X], own[SPIRAL_Y]), complex(traits[SPIRAL_X], traits[SPIRAL_Y])
    out[0], out[1] = 4 * wave[CONFIDENCE] - 3, 4 * confidence - 3
    out[2], out[3] = 2 * press.course[y, x, DEPTH] - 1, 2 * course[DEPTH] - 1
    out[4], out[5] = cosine, abs(sine)
    out[6], out[7] = 2 * math.sqrt(abs(misfit.imag)), 2 * math.sqrt(abs(misfit.real))
    out[8], out[9], out[10] = 2 * _length(spiral), 2 * _length(other), 2 * _length(spiral - other)
    out[11], out[12] = 3 * abs(own[WIGGLE] + traits[WIGGLE]), 3 * abs(own[WIGGLE] - traits[WIGGLE])
    out[13], out[14] = 2 * abs(own[SWELL] + traits[SWELL]), 2 * abs(own[SWELL] - traits[SWELL])
    out[15] = 3 * math.sqrt(max(1 - press.course[y, x, STRAIGHTNESS], 0))
    out[16] = 3 * math.sqrt(max(1 - course[STRAIGHTNESS], 0))
    # Between its cells, the target's detail is blurred.
    out[17] = 1 - 6 * ((at.real % 1 - 0.5) ** 2 + (at.imag % 1 - 0.5) ** 2)

    weight = wave[CONFIDENCE] * confidence
    planes[_CELLS], planes[_WEIGHT], planes[_IN_PHASE] = 1, weight, weight * cosine
    # As a vector along the normal, the slip does not depend on the wave's sign.
    normal *= weight * sine / _length(normal)
    planes[_SLIP_X], planes[_SLIP_Y] = normal.real, normal.imag
    planes[_SHARED_SPIRAL] = (spiral * other.conjugate()).real
    planes[_SPIRALS] = (_length(spiral) ** 2 + _length(other) ** 2) / 2
    detail, other = complex(own[WIGGLE], own[SWELL]), complex(traits[WIGGLE], traits[SWELL])
    sizes = (_length(detail) + 0.05) * (_length(other) + 0.05)
    planes[_SHARED_DETAIL] = weight * (detail * other.conjugate()).real / sizes
    planes[_MISFIT] = weight * min(_length(misfit), 0.3)
    planes[_WIGGLES], planes[_WIGGLES + 1] = own[WIGGLE], traits[WIGGLE]
    planes[_SWELLS], planes[_SWELLS + 1] = own[SWELL], traits[SWELL]
    planes[_CONFIDENCES], planes[_CONFIDENCES + 1] = wave[CONFIDENCE], confidence
    return True


@kernel
def _neighbourhood(near: Floats, far: Floats, out: Floats) -> None:
    """Between impressions of one finger the difference in phase drifts slowly, and every minutia has its partner."""
    for index, sums in enumerate((near, far)):
        steadiness = math.sqrt(sums[_IN_PHASE] ** 2 + sums[_SLIP_X] ** 2 + sums[_SLIP_Y] ** 2) / (sums[_WEIGHT] + 1e-4)
        out[index] = 4 * math.sqrt(max(1 - steadiness, 0)) - 1
        out[2 + index] = 2 * sums[_SHARED_SPIRAL] / (sums[_SPIRALS] + 0.02)
        out[4 + index] = 4 * sums[_SHARED_DETAIL] / (sums[_WEIGHT] + 0.02) - 1
    out[6] = 20 * far[_MISFIT] / (far[_WEIGHT] + 0.02) - 2
    out[7] = 3 * math.sqrt(far[_SPIRALS])
    out[8] = 5 * (far[_SIMILARITY] + 0.005) / (far[_LINKS] + 0.01) - 3


@kernel
def _details(own: Floats, near: Floats, far: Floats, out: Floats) -> None:
    """How the two sides' detail agrees: over a few cells, and from one cell to the next."""
    for index, plane in enumerate((_WIGGLES, _SWELLS)):
        first, second = near[plane], near[plane + 1]
        out[4 * index] = 4 * math.sqrt(abs(first + second)) - 1
        out[4 * index + 1] = 4 * math.sqrt(abs(first - second)) - 1
        out[4 * index + 2], out[4 * index + 3] = _agreement(own[plane] - first, own[plane + 1] - second)
    first, second = far[_CONFIDENCES] / (far[_CELLS] + 1e-3), far[_CONFIDENCES + 1] / (far[_CELLS] + 1e-3)
    out[8], out[9] = _agreement(own[_CONFIDENCES] - first, own[_CONFIDENCES + 1] - second)


@kernel
def _agreement(first: float, second: float) -> tuple[float, float]:
    """The product of two details, and their size. Detail counts mostly by its sign, or the minutiae would drown it."""
    first, second = first / (abs(first) + 0.03), second / (abs(second) + 0.03)
    return 2 * first * second, first * first + second * second - 0.5


@kernel
def _spread(planes: Floats) -> Floats:
    """A 3 x 3 binomial blur, which leaves the rim empty."""
    rows, columns, depth = planes.shape
    flat = planes.reshape(-1)
    line = columns * depth
    down, blurred = np.zeros_like(flat), np.zeros_like(flat)
    for source, result, step in ((flat, down, line), (down, blurred, depth)):
        before, middle, after, inner = source[: -2 * step], source[step:], source[2 * step :], result[step:]
        for i in range(len(before)):
            inner[i] = np.float32(0.25) * (before[i] + after[i]) + np.float32(0.5) * middle[i]
    return blurred.reshape(rows, columns, depth)


@kernel
def _length(vector: complex) -> float:
    return math.sqrt(vector.real**2 + vector.imag**2)
