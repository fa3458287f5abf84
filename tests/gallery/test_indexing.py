"""Another model, classifier or cascade."""

import io
import threading
import zipfile
from dataclasses import replace

import pytest

from edged import Engine
from edged.extraction.model import Model
from edged.gallery import fitting, indexing, meter
from edged.gallery.change import Change
from edged.gallery.stamps import stamp_of
from edged.gallery.store import prints
from edged.index.cascade import Cascade
from edged.index.columns import Basis
from tests.support.stores import commit, damage_print, enrol, everything, opened, prints_for

pytestmark = pytest.mark.usefixtures("small_parts")


@pytest.fixture
def closed(data, monkeypatch):
    monkeypatch.setattr(prints, "BLOCK_PRINTS", 4)
    with opened(data) as gallery:
        for number in range(10):
            enrol(gallery, f"person-{number}", seed=1 + number % 2, groups=("odd",) * (number % 2))
    return data


@pytest.fixture
def site_cascade():
    shipped = Cascade.default()
    return replace(shipped, lines=-shipped.lines).stopped(3)


def assert_indexed(gallery):
    """Records and columns are what enrolling under the gallery's basis would give."""
    for person in gallery.records():
        fresh = prints_for(gallery, person.id, seed=2 if person.groups else 1)
        (stored,), columns = gallery.prints_of(person.id)
        assert stored.template == fresh["prints"][0].template
        assert columns.to_bytes() == replace(fresh["columns"], ids=columns.ids, owners=columns.owners).to_bytes()
    assert gallery.snapshot.members(frozenset(["odd"])).prints == gallery.groups()["odd"]


class StoppedError(Exception):
    pass


def stop_after(count, action):
    calls = iter(range(count))

    def counted(*arguments, **_):
        if next(calls, None) is None:
            raise StoppedError
        return action(*arguments)

    return counted


def test_another_model_rewrites_descriptors_and_goes_on_after_an_interruption(closed, monkeypatch):
    real = indexing.describe

    def describe(template, model):
        description = real(template, model)
        return replace(description, descriptors=description.descriptors[:, ::-1].copy())

    other = replace(Model.default(), name="other")
    with opened(closed) as gallery:
        before = everything(gallery)
    with monkeypatch.context() as patch:
        patch.setattr(indexing, "describe", stop_after(5, describe))
        with pytest.raises(StoppedError), opened(closed, other):
            pass
        patch.setattr(indexing, "describe", stop_after(6, describe))  # the first block's four are done
        with opened(closed, other):
            pass
        with opened(closed, other) as gallery:
            after = everything(gallery)
    for name, (person, (stored,)) in before.items():
        assert after[name][1][0].template != stored.template
        assert (after[name][0], after[name][1][0]._replace(template=stored.template)) == (person, stored)
    with opened(closed) as gallery:
        assert everything(gallery) == before
        assert_indexed(gallery)


def test_re_indexing_shows_progress_and_gets_past_a_damaged_print(closed, monkeypatch, caplog):
    monkeypatch.setattr(meter, "PROGRESS_SECONDS", 0)
    damage_print(closed, "person-1")
    with opened(closed, replace(Model.default(), name="other")) as gallery:
        assert (len(gallery.damaged), gallery.snapshot.prints) == (1, 10)
    assert "Re-indexing: 5 of 10" in caplog.text


def test_an_install_happens_whole_or_not_at_all_while_changes_go_on(closed, site_cascade, monkeypatch):
    def change_meanwhile():
        if not gallery.named("meanwhile"):
            worker = threading.Thread(target=enrol, args=(gallery, "meanwhile"))
            worker.start()
            worker.join()
            commit(gallery, Change(gone=[gallery.named("person-0").id]))

    with opened(closed) as gallery:
        with pytest.raises(StoppedError):
            gallery.install(None, site_cascade, stop_after(5, lambda: None))
        with monkeypatch.context() as patch, pytest.raises(StoppedError):
            patch.setattr(fitting, "store_basis", stop_after(0, None))
            gallery.install(None, site_cascade)
        assert stamp_of(gallery.snapshot.basis) == stamp_of(Basis.default())
        enrol(gallery, "between")
    with opened(closed) as gallery:
        assert_indexed(gallery)
        gallery.install(None, site_cascade, change_meanwhile)
        enrol(gallery, "after")
        assert gallery.snapshot.prints == 12
    monkeypatch.delattr(indexing, "describe")
    with opened(closed) as gallery:
        assert gallery.snapshot.basis.cascade.stages == 3
        assert_indexed(gallery)


def test_a_newly_shipped_cascade_arrives_in_the_background_unless_the_site_has_its_own(
    closed, site_cascade, monkeypatch, eventually
):
    def ship(cascade):
        monkeypatch.setattr(Cascade, "default", lambda: cascade)

    def stages():
        return gallery.snapshot.basis.cascade.stages

    shipped = Cascade.default()
    go_on = threading.Event()
    real = indexing.describe
    monkeypatch.setattr(indexing, "describe", lambda *arguments: go_on.wait(60) and real(*arguments))
    ship(shipped.stopped(4))
    with opened(closed) as gallery:
        indexer = threading.Thread(target=gallery.follow_shipped)
        indexer.start()
        eventually(lambda: gallery._next)
        enrol(gallery, "meanwhile")
        commit(gallery, Change(records=[replace(gallery.named("person-3"), suspended=True)]))
        assert stages() == shipped.stages
        assert_indexed(gallery)
        go_on.set()
        indexer.join()
        assert (stages(), gallery.snapshot.suspended.prints) == (4, 1)
        assert_indexed(gallery)
        gallery.install(None, site_cascade)
    ship(shipped.stopped(5))
    with opened(closed) as gallery:
        gallery.follow_shipped()
        assert stages() == 3
        gallery.reset_fitted()
        assert stages() == 5
    ship(shipped)
    with Engine(closed) as engine:
        gallery = engine.service.gallery
        eventually(lambda: stages() == shipped.stages)


def test_the_same_numbers_in_other_zip_bytes_re_index_nothing(closed, monkeypatch):
    stored, other = Cascade.default().to_bytes(), io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(stored)) as source, zipfile.ZipFile(other, "w", zipfile.ZIP_BZIP2) as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name))
    monkeypatch.setattr(Cascade, "to_bytes", lambda self: other.getvalue())
    monkeypatch.delattr(indexing, "describe")
    with opened(closed) as gallery:
        gallery.follow_shipped()
        assert gallery.snapshot.prints == 10
