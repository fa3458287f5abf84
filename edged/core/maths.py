"""Single-precision functions for kernels. The C library's take one value a call, and these are vectorised.

Each is a polynomial with no branch, good to about 1e-6.
"""

import math

import numpy as np

from edged.core.kernels import kernel

PI = np.float32(math.pi)
TAU = np.float32(math.tau)
ZERO, HALF, ONE, TWO = map(np.float32, (0, 0.5, 1, 2))

_ARCTANGENT = np.array([0.99999611, -0.33317368, 0.19807815, -0.13233341, 0.07962366, -0.03360421, 0.00681179], "f4")
"""Coefficients of the arctangent's odd powers, fitted from 0 to 1."""
_SINE = np.array([(-1) ** term / math.factorial(2 * term + 1) for term in range(6)], "f4")
_COSINE = np.array([(-1) ** term / math.factorial(2 * term) for term in range(6)], "f4")
_AREA_TANGENT = np.array([2 / (2 * term + 1) for term in range(4)], "f4")
_ROOT_OF_HALF = int(np.float32(math.sqrt(0.5)).view(np.int32))
_MANTISSA_BITS = 23


@kernel
def angle_of(y: np.float32, x: np.float32) -> np.float32:
    """The angle of the vector (x, y), as atan2 gives it."""
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), np.float32(1e-37))
    square, series = ratio * ratio, ZERO
    for term in range(len(_ARCTANGENT) - 1, -1, -1):
        series = series * square + _ARCTANGENT[term]
    angle = HALF * PI - ratio * series if abs(y) > abs(x) else ratio * series
    angle = PI - angle if x < ZERO else angle
    return -angle if y < ZERO else angle


@kernel
def turn_by(angle: np.float32) -> np.complex64:
    """The angle's cosine and sine, as one complex number."""
    half_turns = np.rint(angle / PI)
    rest = angle - half_turns * PI
    square, cosine, sine = rest * rest, ZERO, ZERO
    for term in range(len(_SINE) - 1, -1, -1):
        cosine = cosine * square + _COSINE[term]
        sine = sine * square + _SINE[term]
    sign = ONE if np.rint(HALF * half_turns) == HALF * half_turns else -ONE
    return np.complex64(complex(sign * cosine, sign * sine * rest))


@kernel
def logarithm(value: np.float32) -> np.float32:
    """Natural, of a positive number."""
    bits = np.float32(value).view(np.int32)
    exponent = np.int32(np.int32(bits - _ROOT_OF_HALF) >> _MANTISSA_BITS)
    mantissa = np.int32(bits - (exponent << _MANTISSA_BITS)).view(np.float32)
    ratio = (mantissa - ONE) / (mantissa + ONE)
    square, series = ratio * ratio, ZERO
    for term in range(len(_AREA_TANGENT) - 1, -1, -1):
        series = series * square + _AREA_TANGENT[term]
    return np.float32(np.float32(exponent) * np.float32(math.log(2)) + ratio * series)


@kernel
def length_of(value: np.complex64) -> np.float32:
    return np.float32(np.sqrt(value.real * value.real + value.imag * value.imag))
