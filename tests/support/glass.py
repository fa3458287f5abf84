"""Presses of synthetic fingers on a simulated sensor, and what they leave on it."""

import functools

import numpy as np

from edged.synthetic import Finger
from tools.glass import Sensor, residue

SENSOR = Sensor()
TIP = {"middle": (150, 100), "radius": 80}


@functools.cache
def ink(finger, number=0, shift=(0, 0), sensor=SENSOR):
    return sensor.ink(Finger(finger).impression(number), shift)


def left_by(pressed, strength, seed=0):
    return residue(np.random.default_rng(seed), pressed, strength)


def frame(plane, sensor=SENSOR, seed=0):
    return sensor.frame(np.random.default_rng(seed), plane)


def raw(image):
    return {"data": image.tobytes(), "width": image.shape[1], "height": image.shape[0]}
