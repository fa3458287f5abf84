from dataclasses import replace

import numpy as np

from edged.core import packing
from edged.engine.prints.probes import Probe
from edged.engine.stopwatch import Stopwatch
from edged.extraction.extractor import extract, from_minutiae
from edged.gallery.memory.snapshot import Snapshot
from edged.index.columns import Columns
from edged.index.narrowing import Sieve, possible
from edged.index.policy import POLICY
from edged.index.shortlists import Length, shortlist
from edged.synthetic import Finger


def test_a_finger_is_found_both_as_an_image_and_as_a_record_among_many(fingers):
    basis = fingers.basis
    first, second = (extract(Finger(1).impression(number), basis.model) for number in (0, 1))
    image, bare, probe = (
        Probe.of(template, 0, basis, Stopwatch()) for template in (first, from_minutiae(first.minutiae), second)
    )
    records = fingers.columns([fingers.new() for _ in range(100)])[np.arange(2000) % 100]
    images = replace(records, grades=np.zeros(len(records), np.uint8))
    columns = Columns.joined([image.columns, bare.columns, images, records])
    columns.ids[:] = columns.owners[:] = np.arange(len(columns))
    snapshot = Snapshot.of(basis, [columns])
    wanted = possible(snapshot.parts, probe.columns)
    sieve = Sieve.of(probe.columns, basis, 0.95)

    def found(length):
        return shortlist(snapshot.shards, wanted, probe.template, sieve, basis, length).ids.tolist()

    assert found(Length(1))[:2] == [0, 1]
    assert len(set(found(Length(1, prints=50)))) >= 100
    wanted[0][:2] = False
    assert not {0, 1} & set(found(Length(5)))


def test_an_image_that_fills_its_lists_is_found_under_every_name_that_is_asked_for(fingers):
    finger = fingers.new()
    distinct = fingers.columns([finger, *(fingers.new() for _ in range(100))])
    columns = distinct[np.r_[np.arange(6000) % 100 + 1, np.zeros(600, int)]]
    columns.ids[:] = columns.owners[:] = np.arange(len(columns))
    snapshot = Snapshot.of(fingers.basis, [columns])
    packed = packing.pack(*fingers.described(fingers.again(finger)))
    wanted, sieve = possible(snapshot.parts, distinct), Sieve.of(distinct[:1], fingers.basis, 0.95)
    for subjects in (3, 600 // POLICY.weak_matched):
        found = shortlist(snapshot.shards, wanted, packed, sieve, fingers.basis, Length(subjects)).ids
        assert np.count_nonzero(found >= 6000) == POLICY.weak_matched * subjects
