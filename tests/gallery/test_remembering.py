"""A small gallery keeps in memory the prints that it has read."""

import numpy as np

from edged.gallery.store import templates


def test_a_print_is_read_once_and_forgotten_when_it_is_erased(engine, impression, monkeypatch, eventually):
    for finger, name in enumerate(("ada", "bao")):
        engine.enroll(name, impression(finger))
    gallery = engine.service.gallery
    ada, bao = (
        gallery.snapshot.owned_by(np.array([gallery.named(name).id], np.uint64)).ids.item() for name in ("ada", "bao")
    )
    assert gallery.fetch([ada, bao])[ada] is gallery.fetch([ada])[ada]
    engine.remove("ada")
    eventually(lambda: not gallery.unerased)
    assert list(gallery.fetch([ada, bao])) == [bao]
    monkeypatch.setattr(templates, "REMEMBERED_PRINTS", 0)
    assert gallery.fetch([bao])[bao] is not gallery.fetch([bao])[bao]
