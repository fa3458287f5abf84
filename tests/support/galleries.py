"""Fixtures for tests that open a gallery in process."""

import functools
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from edged import EdgedError, Engine
from edged.api.operations import Operations
from edged.api.requests import Print
from edged.engine import prepare
from edged.gallery.memory import snapshot
from edged.jobs.dedupe import job
from edged.service.principal import Principal


@pytest.fixture
def data(tmp_path):
    return tmp_path / "gallery"


@pytest.fixture
def engine(data):
    with Engine(data) as engine:
        yield engine


@pytest.fixture
def small_parts(monkeypatch):
    """So that a dozen prints span several parts in memory, and several slices of a dedupe."""
    monkeypatch.setattr(job, "SLICE_IDS", 4)
    monkeypatch.setattr(snapshot, "PART_ROWS", 5)


@pytest.fixture(scope="session")
def prepared(impression):
    """prepared(finger, number=0) is a print for the `store` operation, extracted once."""
    return functools.cache(lambda finger, number=0: dict(prepare(Print(data=impression(finger, number)))[0]))


@pytest.fixture(scope="session")
def populate(prepared):
    """populate(gallery, fingers) enrols each as person-NN."""

    def enroll(gallery, fingers):
        for finger in fingers:
            gallery.call("store", subject=f"person-{finger:02}", prints=[prepared(finger)])

    return enroll


@pytest.fixture(scope="session")
def holding():
    """holding(folder, some_bytes) lists the files that contain them. Files may go while it looks."""

    def holds(path, needle):
        with suppress(FileNotFoundError):
            return path.is_file() and needle in path.read_bytes()

    def find(folder, needle):
        paths = (Path(place, name) for place, _, names in os.walk(folder) for name in names)
        return [path for path in paths if holds(path, needle)]

    return find


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


class Acting(Operations):
    """Calls an engine's service as somebody with a role."""

    def __init__(self, engine, role, groups=None, name="device", **terms):
        self.service = engine.service
        self.principal = Principal(name, role, name, groups and frozenset(groups), **{"rate": 1e9, **terms})

    def exchange(self, message, repeatable=False):
        return self.service.call(self.principal, message).result()

    def close(self):
        pass


@pytest.fixture
def acting(engine):
    """acting(role, groups=None, name="device") has a client's methods."""
    return functools.partial(Acting, engine)


@pytest.fixture(scope="session")
def refused():
    """refused(call, *arguments) is the code and the reason of the error that the call must raise."""

    def attempt(call, *arguments, **options):
        with pytest.raises(EdgedError) as caught:
            call(*arguments, **options)
        return caught.value.code, caught.value.reason

    return attempt
