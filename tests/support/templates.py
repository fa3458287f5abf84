"""Fixtures for tests of extraction and matching."""

import functools

import pytest

from edged.core import packing
from edged.extraction.extractor import describe, extract
from edged.extraction.model import Model
from edged.matching.matcher import Matcher
from edged.synthetic import Finger


@pytest.fixture(scope="session")
def model():
    return Model.default()


@pytest.fixture(scope="session")
def image():
    """image(finger, number=0) is a synthetic impression."""
    finger_of = functools.cache(Finger)
    return functools.cache(lambda finger, number=0: finger_of(finger).impression(number))


@pytest.fixture(scope="session")
def packed(model):
    """The record of an image or a template."""

    def pack(source):
        template = source if hasattr(source, "minutiae") else extract(source, model)
        return packing.pack(template, describe(template, model))

    return pack


@pytest.fixture(scope="session")
def score(model, packed):
    return lambda first, second: float(Matcher.default().scores(packed(first), [packed(second)])[0])
