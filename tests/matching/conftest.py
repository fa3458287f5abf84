import functools

import pytest

from edged.extraction import describe, extract
from edged.model import Model
from edged.search import matcher, record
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
        return record.pack(template, describe(template, model))

    return pack


@pytest.fixture(scope="session")
def score(model, packed):
    return lambda first, second: float(matcher.scores(packed(first), [packed(second)], model)[0])
