"""Fixtures for every test: synthetic prints, real daemons and the command line."""

import functools
import io
import json
import os
import shutil
import signal
import socket
import time
import urllib.request
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import msgpack
import pytest
import zmq

from edged.cli import run, single_threaded

PRINTS = Path(os.environ.get("EDGED_PRINTS", Path(__file__).resolve().parents[2] / "shared/data"))

single_threaded()
for variable in [name for name in os.environ if name.startswith("EDGED_") and name != "EDGED_PRINTS"]:
    del os.environ[variable]
os.environ["EDGED_CONFIG"] = os.devnull
# A shell starts a background job with SIGINT ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest_plugins = ["tests.support.galleries", "tests.support.reader", "tests.support.templates"]


@pytest.fixture(scope="session", autouse=True)
def _no_real_gallery(tmp_path_factory):
    """A test that forgets --data must not reach the developer's own gallery."""
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def shared():
    """The folder of real prints that docs/data.md describes."""
    if not PRINTS.is_dir():
        pytest.skip("EDGED_PRINTS names no folder of real prints")
    return PRINTS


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
    from edged.server.child import ChildDaemon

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

    def call(*arguments):
        capsys.readouterr()
        code = run([str(argument) for argument in arguments])
        return Result(code, *capsys.readouterr())

    return call


class Wire:
    """A bare DEALER socket, which sends whatever a test gives it."""

    def __init__(self, endpoint, key=None, routing_id=None):
        self.socket = zmq.Context.instance().socket(zmq.DEALER)
        self.socket.linger = 0
        self.socket.rcvtimeo = 60_000
        if routing_id:
            self.socket.routing_id = routing_id
        if key:
            self.socket.curve_serverkey = key.server_key.encode()
            self.socket.curve_publickey = key.public_key.encode()
            self.socket.curve_secretkey = key.secret_key.encode()
        self.socket.connect(endpoint)

    def send(self, op, **fields):
        self.socket.send(msgpack.packb({"v": 1, "op": op, **fields}))

    def receive(self):
        return msgpack.unpackb(self.socket.recv_multipart()[-1])

    def call(self, op, **fields):
        self.send(op, **fields)
        return self.receive()


@pytest.fixture
def wire():
    """wire(endpoint, key=None, routing_id=None) is a Wire that is closed when the test ends."""
    with ExitStack() as stack:

        def connect(*arguments):
            connected = Wire(*arguments)
            stack.callback(connected.socket.close)
            return connected

        yield connect


@pytest.fixture(scope="session")
def site(tmp_path_factory, impression, free_port):
    """One daemon for the tests that can share one, with TCP and metrics. Fingers 0 to 2 are ada, bao and chidi.

    A test that enrols somebody else here removes them again.
    """
    from edged.server.child import ChildDaemon

    tcp = f"tcp://127.0.0.1:{free_port()}"
    metrics = f"127.0.0.1:{free_port()}"
    with ChildDaemon(tmp_path_factory.mktemp("site"), "--listen", tcp, "--metrics", metrics) as daemon:
        daemon.tcp = tcp
        daemon.metrics = metrics
        for finger, name in enumerate(("ada", "bao", "chidi")):
            daemon.client.enroll(name, impression(finger))
        yield daemon


@pytest.fixture
def add_key(site, cli, tmp_path):
    """add_key(*options) lists a new device at the site, and returns its key file, whose stem is its name."""

    def add(*options):
        file = tmp_path / f"device-{os.urandom(4).hex()}.key"
        result = cli("keys", "add", file.stem, "--data", site.data, "--endpoint", site.tcp, "-o", file, *options)
        assert result.code == 0, result.err
        return file

    return add


@pytest.fixture(scope="session")
def scrape():
    """scrape(address) reads a daemon's metrics into a function of a sample's name and labels."""
    from prometheus_client.parser import text_string_to_metric_families

    def read(address):
        with urllib.request.urlopen(f"http://{address}/metrics", timeout=30) as page:
            families = text_string_to_metric_families(page.read().decode())
        samples = [sample for family in families for sample in family.samples]
        return lambda name, **labels: next(s.value for s in samples if (s.name, s.labels) == (name, labels))

    return read


@pytest.fixture(scope="session")
def program():
    """program(name) finds a system program. Without it a test is skipped, except in CI, which installs them all."""

    def find(name):
        path = shutil.which(name)
        if not path:
            (pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip)(f"{name} is not installed")
        return path

    return find


@pytest.fixture(scope="session")
def eventually():
    """eventually(condition) waits for it to give something true, and returns that."""

    def wait(condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.05)
        return result

    return wait
