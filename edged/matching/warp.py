"""The smooth mapping from one impression to another that their paired minutiae imply."""

import math
from typing import NamedTuple

import numpy as np

from edged.core.kernels import kernel
from edged.core.template import ANGLE, Floats, Minutiae, X, Y
from edged.matching.pairing import Indices

_LEVER = 18.0
"""Distance in pixels at which two pairs fix the rotation as well as one pair's angles do."""
_STIFFNESS = 90.0
"""Pixels over which pairs must spread to move the linear part away from a rotation and zoom."""
_BEND_REACH = 45.0
_BEND_STIFFNESS = 0.08


class Warp(NamedTuple):
    affine: Floats
    """(2, 3)."""
    anchors: Floats
    """(4, pairs): x, y, and what the affine part leaves over there."""
    rotation: float


@kernel
def fit_warp(first: Minutiae, second: Minutiae, pairs: Indices, zoom: float = 1.0) -> Warp:
    anchors = np.empty((4, len(pairs)), np.float32)
    turn = 0j
    for p, (i, j) in enumerate(pairs):
        anchors[0, p], anchors[1, p], anchors[2, p], anchors[3, p] = (
            first[i, X],
            first[i, Y],
            second[j, X],
            second[j, Y],
        )
        angle = second[j, ANGLE] - first[i, ANGLE]
        turn += _LEVER**2 * complex(math.cos(angle), math.sin(angle))
    mean = anchors.sum(axis=1) / len(pairs)
    moments = np.zeros((4, 2))
    for p in range(len(pairs)):
        for row in range(4):
            for column in range(2):
                moments[row, column] += (anchors[row, p] - mean[row]) * (anchors[column, p] - mean[column])
    turn += complex(moments[2, 0] + moments[3, 1], moments[3, 0] - moments[2, 1])
    rotation = math.atan2(turn.imag, turn.real)
    cosine, sine, pull = zoom * math.cos(rotation), zoom * math.sin(rotation), _STIFFNESS**2
    xx, xy, yy = moments[0, 0] + pull, moments[0, 1], moments[1, 1] + pull
    affine = np.empty((2, 3), np.float32)
    for row, (rigid_x, rigid_y) in enumerate(((cosine, -sine), (sine, cosine))):
        with_x, with_y = moments[2 + row, 0] + pull * rigid_x, moments[2 + row, 1] + pull * rigid_y
        affine[row, 0] = (with_x * yy - with_y * xy) / (xx * yy - xy * xy)
        affine[row, 1] = (with_y * xx - with_x * xy) / (xx * yy - xy * xy)
        affine[row, 2] = mean[2 + row] - affine[row, 0] * mean[0] - affine[row, 1] * mean[1]
        for p in range(len(pairs)):
            anchors[2 + row, p] -= affine[row, 0] * anchors[0, p] + affine[row, 1] * anchors[1, p] + affine[row, 2]
    return Warp(affine, anchors, rotation)


@kernel
def move(warp: Warp, x: Floats, y: Floats, held_out: bool = False) -> Floats:
    """(3, points): where they land, and from 0 to 1 how well nearby pairs pin that down.

    With `held_out`, a point that is itself an anchor gets no help from that anchor.
    """
    moved = np.zeros((3, len(x)), np.float32)
    shift_x, shift_y, mass = moved[0], moved[1], moved[2]
    one, least = np.float32(1), np.float32(0 if held_out else -1)
    for p in range(warp.anchors.shape[1]):
        anchor_x, anchor_y, left_x, left_y = warp.anchors[:, p]
        for point in range(len(x)):
            dx, dy = x[point] - anchor_x, y[point] - anchor_y
            squared = (dx * dx + dy * dy) * np.float32(1 / _BEND_REACH**2)
            weight = one / (one + squared)
            weight = weight * weight * weight if squared > least else np.float32(0)
            shift_x[point] += weight * left_x
            shift_y[point] += weight * left_y
            mass[point] += weight
    (a, b, c), (d, e, f) = warp.affine[0], warp.affine[1]
    for point in range(len(x)):
        share = one / (mass[point] + np.float32(_BEND_STIFFNESS))
        shift_x[point] = shift_x[point] * share + a * x[point] + b * y[point] + c
        shift_y[point] = shift_y[point] * share + d * x[point] + e * y[point] + f
        mass[point] *= share
    return moved


@kernel
def grow(first: Minutiae, second: Minutiae, warp: Warp, similarity: Floats) -> tuple[Indices, Floats]:
    """The minutiae that the warp brings together, however unlike their descriptors, and each pair's misfit up to 1."""
    moved = move(warp, first[:, X].copy(), first[:, Y].copy(), True)
    x, y = second[:, X].copy(), second[:, Y].copy()
    partner = np.full(len(first), -1, np.intp)
    misfit = np.ones(len(first), np.float32)
    cost = np.full(len(first), 9, np.float32)
    for i in range(len(first)):
        radius = 20 - 7 * moved[2, i]
        for j in range(len(second)):
            dx, dy = x[j] - moved[0, i], y[j] - moved[1, i]
            if dx * dx + dy * dy < radius * radius:
                cosine, sine = math.cos(second[j, ANGLE]), math.sin(second[j, ANGLE])
                along, across = dx * cosine + dy * sine, dy * cosine - dx * sine
                turned = 1 - math.cos(second[j, ANGLE] - first[i, ANGLE] - warp.rotation)
                error = (along * along + 1.7 * across * across) / radius**2 + 3.5 * turned
                if error < 1 and error - similarity[i, j] < cost[i]:
                    partner[i], misfit[i], cost[i] = j, error, error - similarity[i, j]
    owner = np.full(len(second), -1, np.intp)
    for i, wanted in enumerate(partner):
        if wanted >= 0 and (owner[wanted] < 0 or cost[i] < cost[owner[wanted]]):
            owner[wanted] = i
    taken = np.flatnonzero(owner >= 0)
    return np.stack((owner[taken], taken), axis=1), misfit[owner[taken]]


@kernel
def zoom_of(warp: Warp) -> float:
    (a, b, _), (c, d, _) = warp.affine[0], warp.affine[1]
    return math.hypot(a + d, c - b) / 2
