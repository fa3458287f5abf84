import re
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

from edged.api.requests import Print
from edged.engine.prints.probes import read_probes
from edged.engine.stopwatch import Stopwatch
from edged.index.columns import Basis
from edged.jobs.pair_picture import LABEL, draw_pair
from edged.synthetic import Finger


def record(image):
    print_ = Print(data=image.tobytes(), width=image.shape[1], height=image.shape[0])
    return read_probes([print_], Basis.default(), Stopwatch(), 1)[0].template


def numbered(picture):
    """Each numbered minutia's place, and its number's, in the units of the marks."""
    for mark in ElementTree.fromstring(picture).iterfind(".//*[@data-pair]"):
        x, y, size = map(float, re.findall(r"-?[\d.]+", mark.get("transform")))
        label = mark.find(".//{*}text")
        place = complex(x, y)
        yield place, place / size + complex(float(label.get("x")), float(label.get("y")))


@pytest.mark.parametrize("degrees", [0, 40])
def test_a_turned_print_is_laid_as_its_mate_with_no_number_on_another(degrees):
    finger = Finger(2)
    probe = cv2.warpAffine(
        finger.impression(1), cv2.getRotationMatrix2D((168, 200), degrees, 1), (400, 440), borderValue=255
    )
    pair = draw_pair(record(probe), record(finger.impression(0)), probe)
    left, right = (np.array(list(numbered(picture))) for picture in pair.pictures)
    assert len(left) == len(right) == pair.paired > 15
    assert np.median(np.abs(left[:, 0] - right[:, 0])) < 5
    for labels in (left[:, 1], right[:, 1]):
        assert np.abs(labels[:, None] - labels)[np.triu_indices(len(labels), 1)].min() > 1.8 * LABEL
