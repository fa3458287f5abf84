"""Bending a placed press until its ridges lie on the target's, by Gauss-Newton steps on the difference in phase."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.template import Floats
from edged.matching.small.placing import rigid, trust
from edged.matching.small.waves import CONFIDENCE, PHASE, WAVE_X, WAVE_Y, wrapped

Doubles = NDArray[np.float64]

_TERMS = 6
_SPAN = 8.0
"""Cells to the unit of the polynomial's arguments."""
_GIVE = np.array([10, 0.35, 0.35, 0.15, 0.15, 0.15] * 2)
"""How many cells the skin is expected to give, in each term. More would let strangers' ridges be bent to fit."""
_LINK_WEIGHT = 6.0
_FIRST_REACHES = (3.5, 6.0, 10.0)
"""Radii in cells by which the lock spreads from the middle, so that it does not slip a ridge."""
_LAST_REACHES = (16.0, 99.0, 99.0)


class Lock(NamedTuple):
    """A quadratic map from the press to the target."""

    here: complex
    there: complex
    turn: complex
    bend: Doubles
    """What is added to the rigid motion: _TERMS coefficients for x, and then for y."""
    polarity: float
    """The phase between the press and the target: pi if one's ridges are light and the other's dark."""


@kernel
def carried(lock: Lock, x: float, y: float) -> complex:
    offset = complex(x, y) - lock.here
    terms = _terms(offset)
    across = down = 0.0
    for term in range(_TERMS):
        across += lock.bend[term] * terms[term]
        down += lock.bend[_TERMS + term] * terms[term]
    return lock.there + lock.turn * offset + complex(across, down)


@kernel
def slopes(lock: Lock, x: float, y: float) -> tuple[complex, complex]:
    """Where a step in x, and a step in y, lead on the target."""
    at = carried(lock, x, y)
    return carried(lock, x + 1, y) - at, carried(lock, x, y + 1) - at


@kernel
def lock_on(press: Floats, target: Floats, links: Floats) -> Lock:
    """Bends the press onto the target, given the waves of both."""
    here, there, turn = rigid(links)
    prior = np.zeros((2 * _TERMS, 2 * _TERMS + 1))
    for term in range(2 * _TERMS):
        prior[term, term] = 1 / _GIVE[term] ** 2
    row = np.empty(2 * _TERMS + 1)
    for link in links:
        offset = complex(link[0], link[1]) - here
        left = complex(link[2], link[3]) - there - turn * offset
        _observe(prior, row, offset, 1.0, 0.0, left.real, _LINK_WEIGHT * trust(link[6]))
        _observe(prior, row, offset, 0.0, 1.0, left.imag, _LINK_WEIGHT * trust(link[6]))
    start = _solved(prior.copy())
    best, most = Lock(here, there, turn, start, 0.0), -np.inf
    for polarity in (0.0, math.pi):
        lock, fit = Lock(here, there, turn, start.copy(), polarity), 0.0
        for reach in _FIRST_REACHES:
            fit = _step(press, target, lock, prior, reach)
        if fit > most:
            best, most = lock, fit
    for reach in _LAST_REACHES:
        _step(press, target, best, prior, reach)
    return best


@kernel
def _step(press: Floats, target: Floats, lock: Lock, prior: Doubles, reach: float) -> float:
    """Improves the lock in place, from the cells within reach. Returns how well they agreed before."""
    system = prior.copy()
    equation = np.empty(2 * _TERMS + 1)
    fit = 0.0
    for y in range(press.shape[0]):
        for x in range(press.shape[1]):
            offset = complex(x, y) - lock.here
            nearness = 1 - (offset.real**2 + offset.imag**2) / reach**2
            if nearness <= 0 or press[y, x, CONFIDENCE] <= 0:
                continue
            at = carried(lock, x, y)
            if not (0 <= at.real < target.shape[1] - 1 and 0 <= at.imag < target.shape[0] - 1):
                continue
            row, column = int(at.imag + 0.5), int(at.real + 0.5)
            if target[row, column, CONFIDENCE] <= 0:
                continue
            u, v = target[row, column, WAVE_X], target[row, column, WAVE_Y]
            own = lock.turn * complex(press[y, x, WAVE_X], press[y, x, WAVE_Y])
            sign = 1.0 if own.real * u + own.imag * v >= 0 else -1.0
            theirs = target[row, column, PHASE] + u * (at.real - column) + v * (at.imag - row)
            slip = wrapped(sign * press[y, x, PHASE] + lock.polarity - theirs)
            agreement = (1 - (slip / math.pi) ** 2) ** 2
            weight = nearness * press[y, x, CONFIDENCE] * target[row, column, CONFIDENCE]
            fit += weight * (agreement - 0.6)
            u, v = (u + sign * own.real) / 2, (v + sign * own.imag) / 2
            bent = at - lock.there - lock.turn * offset
            _observe(system, equation, offset, u, v, slip + u * bent.real + v * bent.imag, weight * agreement)
    lock.bend[:] = _solved(system)
    return fit


@kernel
def _terms(offset: complex) -> tuple[float, float, float, float, float, float]:
    x, y = offset.real / _SPAN, offset.imag / _SPAN
    return 1.0, x, y, x * x, x * y, y * y


@kernel
def _observe(system: Doubles, row: Doubles, offset: complex, u: float, v: float, value: float, weight: float) -> None:
    """Adds to the normal equations that (u, v) . bend at the offset is `value`. `row` is scratch space."""
    terms = _terms(offset)
    for term in range(_TERMS):
        row[term], row[_TERMS + term] = u * terms[term], v * terms[term]
    row[2 * _TERMS] = value
    for i in range(2 * _TERMS):
        scale = weight * row[i]
        for j in range(i, 2 * _TERMS + 1):
            system[i, j] += scale * row[j]


@kernel
def _solved(system: Doubles) -> Doubles:
    """Eliminates in place. The matrix is positive definite, and only its upper half is filled."""
    size = len(system)
    for pivot in range(size):
        for i in range(pivot + 1, size):
            scale = system[pivot, i] / system[pivot, pivot]
            for j in range(i, size + 1):
                system[i, j] -= scale * system[pivot, j]
    solution = np.empty(size)
    for i in range(size - 1, -1, -1):
        rest = system[i, size]
        for j in range(i + 1, size):
            rest -= system[i, j] * solution[j]
        solution[i] = rest / system[i, i]
    return solution
