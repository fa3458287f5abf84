"""Fixtures for every test: synthetic prints, real daemons and the command line."""

import functools
import io
import json
import os
import socket
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
for variable in [name for name in os.environ if name.startswith("EDGED_")]:
    del os.environ[variable]
os.environ["EDGED_CONFIG"] = os.devnull

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def _no_real_gallery(tmp_path_factory):
    """A test that forgets --data must not reach the developer's own gallery."""
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def shared():
    """The folder of real prints beside the checkout, where there is one."""
    if not (SHARED / "data").is_dir():
        pytest.skip("no real prints in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def impression():
    """impression(finger, number=0) is a PNG. Impressions of one finger match each other and no other finger's."""
    from PIL import Image

    from edged.synthetic import Finger

    finger_of = functools.cache(Finger)

    @functools.cache
    def png(finger, number):
        file = io.BytesIO()
        Image.fromarray(finger_of(finger).impression(number)).save(file, "PNG", compress_level=1)
        return file.getvalue()

    return lambda finger, number=0: png(finger, number)


@pytest.fixture
def start_daemon(tmp_path):
    """start_daemon(*arguments, data=None) runs `edged serve` until the test ends."""
    from edged.daemon.child import ChildDaemon

    with ExitStack() as stack:

        def start(*arguments, data=None, **options):
            return stack.enter_context(ChildDaemon(data or tmp_path / "gallery", *map(str, arguments), **options))

        yield start


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as server:
            return server.getsockname()[1]

    return find


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """cli(*arguments) runs `edged` in this process, which spares each call the engine's start-up."""
    from edged.cli import run

    def call(*arguments):
        capsys.readouterr()
        code = run([str(argument) for argument in arguments])
        return Result(code, *capsys.readouterr())

    return call
