"""A fleet in this process, around a real nats-server."""

import asyncio
import os
import ssl
from contextlib import ExitStack, contextmanager, suppress

import nats
import pytest

from edged import Engine
from edged.api.errors import EdgedError
from edged.api.settings import Settings
from edged.fleet import administration, broker, door, head, herald, liaison, link, publisher, running, serving, subjects
from edged.fleet.administration import Joiner
from edged.fleet.registry import Registry
from edged.fleet.ticket import Ticket
from tools.fleet.brokers import Server, until

HASTE = {
    door: {"IDLE_SECONDS": 0.3, "BUSY_SECONDS": 0.1, "HASTY_SECONDS": 0.02},
    head: {"LOOK_SECONDS": 0.05, "PROCLAIM_SECONDS": 0.1, "REST_SECONDS": 0.01},
    herald: {"ROUND_SECONDS": 0.2},
    liaison: {"LATE_SECONDS": 0.3},
    link: {"RETRY_SECONDS": 0.05},
    publisher: {"CHECK_SECONDS": 0.3},
    running: {"LOOK_SECONDS": 0.02, "RESTART_SECONDS": 0.3},
}


class Node:
    """A gallery that plays its part between `start` and `stop`. Calls go to its Engine."""

    def __init__(self, data, ticket=None, model=None):
        self.data, self.file, self.model = data, ticket, model
        self.stack = ExitStack()

    def start(self):
        self.engine = self.stack.enter_context(Engine(Settings(self.data, follow=self.file), model=self.model))
        self.gallery = self.engine.service.gallery
        self.stack.enter_context(serving(self.engine.service))
        standing = self.engine.service.standing
        assert until(lambda: standing.role != "head" or standing.part or standing.failure, 60, 0.01)
        return self

    def stop(self):
        self.stack.close()

    def __call__(self, op, **fields):
        return self.engine.call(op, **fields)

    @property
    def ticket(self):
        return Ticket.read(self.file, "a ticket")

    @property
    def part(self):
        return self.engine.service.standing.part

    def names(self):
        return self("list")["subjects"]

    def refusal(self, op, **fields):
        try:
            self(op, **fields)
        except EdgedError as error:
            return error.code, error.reason


class Site:
    def __init__(self, folder, through, template, eventually):
        self.folder, self.template, self.eventually = folder, template, eventually
        self.stack = ExitStack()
        self.head = self.node("head")
        estate = administration.found(self.head.data, through)
        self.broker = Server(broker.configuration_of(self.head.data, estate))
        self.stack.callback(self.broker.kill)

    def node(self, name, *arguments):
        node = Node(self.folder / name, *arguments)
        self.stack.callback(node.stop)
        return node

    def add(self, name, *groups, model=None):
        file = self.folder / f"{name}.fleet"
        administration.add_door(self.head.data, Joiner(name=name, groups=list(groups) or None, offline_days=7), file)
        return self.node(name, file, model)

    def door(self, name, *groups, **options):
        node = self.add(name, *groups, **options).start()
        self.eventually(lambda: node("fleet")["ready"])
        return node

    def enrol(self, name, *groups, at=None, **fields):
        prints = [{"template": self.template, "digest": os.urandom(16).hex()}]
        fields |= {"subject": name, "groups": list(groups), "prints": prints, "allow_duplicate": True}
        return (at or self.head)("store", **fields)

    def holds(self, node, *names):
        self.eventually(lambda: node.names() == list(names))

    def row(self, name):
        return next(row for row in self.head("fleet")["doors"] if row["name"] == name)

    @contextmanager
    def client(self, access=None):
        """A plain NATS client, by default with the head's user. `.run` awaits, and `.errors` are the broker's."""
        access = access or Registry.of(self.head.data).own_access()
        errors = []

        async def note(error):
            errors.append(str(error))

        tls = ssl.create_default_context(cadata=access.certificate)
        options = {"user": access.user, "password": access.password, "tls": tls, "tls_hostname": access.tls_name}
        options |= {"inbox_prefix": subjects.inbox(access.user), "error_cb": note, "allow_reconnect": False}
        with asyncio.Runner() as runner:

            def connect():
                with suppress(*link.FAULTS):  # a broker that reloads drops those who are just connecting
                    return runner.run(nats.connect(f"tls://{access.servers[0]}", **options))

            client = self.eventually(connect)
            errors.clear()
            client.run, client.errors = runner.run, errors
            try:
                yield client
            finally:
                runner.run(client.close())

    def messages(self, feed):
        """All in a feed's stream."""

        async def read(streams, name):
            found, last = [], (await streams.stream_info(name)).state.last_seq
            while (position := found[-1].seq if found else 0) < last:
                found.append(await streams.get_msg(name, position + 1, ">", next=True))
            return found

        with self.client() as client:
            return client.run(read(client.jetstream(), subjects.roster_stream(feed)))


@pytest.fixture
def lay_out(tmp_path, program, prepared, eventually, monkeypatch):
    """lay_out(broker) is a Site of which nothing runs yet."""
    program("nats-server")
    for module, values in HASTE.items():
        for name, value in values.items():
            monkeypatch.setattr(module, name, value)
    with ExitStack() as stack:

        def make(through):
            site = Site(tmp_path, through, prepared(0)["template"], eventually)
            stack.enter_context(site.stack)
            return site

        yield make


@pytest.fixture
def fleet(lay_out, free_port, eventually):
    site = lay_out(administration.own_broker(f"127.0.0.1:{free_port()}"))
    site.broker.start()
    site.head.start()
    eventually(lambda: site.head("fleet")["connected"])
    return site
