"""A service with its HTTP port in this process, so that a test can shorten a limit and need not start a daemon."""

import itertools
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from edged.api.settings import Settings
from edged.server.web import serving
from edged.service.principal import LOCAL
from edged.service.service import Service

_numbers = itertools.count()


class Web:
    def __init__(self, service, url, clients):
        self.service = service
        self.url = url
        self.port = int(url.rpartition(":")[2])
        self._clients = clients

    def call(self, op, **fields):
        return self.service.call(LOCAL, {"op": op, **fields}).result()

    def token(self, role="operator", name=None, rate=1000, **terms):
        name = name or f"device-{next(_numbers)}"
        return self.call("add_key", name=name, token=True, role=role, rate=rate, **terms)["token"]

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        client = httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False, verify=False)
        return self._clients.enter_context(client)

    def signed_in(self, role="operator", **terms):
        """A client that sends what a browser on the console's pages would."""
        client = self.client()
        client.headers["Origin"] = self.url
        assert client.post("/sign-in", data={"token": self.token(role, **terms)}).status_code == 303
        return client

    def events(self, **filters):
        return self.call("events", **filters)["events"]


@contextmanager
def _web(folder, impression, http="127.0.0.1:0", **settings):
    """Fingers 0 to 2 are ada and bao, of the lab, and chidi, of the office."""
    with Service(Settings(data=folder, http=http, workers=1, **settings)) as service:
        service.warm_up = lambda: None  # nothing here is timed
        service.start()
        with serving(service) as url, ExitStack() as clients:
            web = Web(service, url, clients)
            for finger, (name, group) in enumerate({"ada": "lab", "bao": "lab", "chidi": "office"}.items()):
                web.call("enroll", subject=name, prints=[{"data": impression(finger), "finger": 2}], groups=[group])
            yield web


@pytest.fixture(scope="session")
def web(tmp_path_factory, impression):
    """Shared. Its tests leave the three people as they found them."""
    with _web(tmp_path_factory.mktemp("web"), impression) as web:
        yield web


@pytest.fixture
def start_web(tmp_path, impression):
    return lambda **settings: _web(tmp_path / "gallery", impression, **settings)


@pytest.fixture
def own_web(start_web):
    with start_web() as web:
        yield web
