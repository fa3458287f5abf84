"""A fleet in this process, around a real nats-server."""

import asyncio
import os
import ssl
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace
from unittest.mock import patch

import nats
import pytest

from edged import Engine
from edged.api.errors import EdgedError, StorageError
from edged.api.settings import Settings
from edged.fleet import running, serving
from edged.fleet.admin import broker, heads, members
from edged.fleet.admin.members import DoorOptions
from edged.fleet.head import head, old_heads
from edged.fleet.head.registry import Registry
from edged.fleet.protocol import link, topics
from edged.fleet.protocol.ticket import Ticket
from edged.fleet.replica import replica
from edged.fleet.replica.head_session import HeadSession
from edged.gallery.change import Change
from edged.gallery.record import Record, new_id
from tests.support.stores import commit
from tools.fleet import brokers
from tools.fleet.brokers import Server, until

HASTE = {
    replica: {"IDLE_SECONDS": 0.3, "BUSY_SECONDS": 0.1},
    head: {"LOOK_SECONDS": 0.05, "CHARTER_SECONDS": 0.1, "REST_SECONDS": 0.005},
    old_heads: {"ROUND_SECONDS": 0.2},
    link: {"RETRY_SECONDS": 0.05},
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
        setup = heads.found(self.head.data, through)
        self.broker = Server(broker.configuration_of(self.head.data, setup))
        self.stack.callback(self.broker.kill)

    def node(self, name, *arguments):
        node = Node(self.folder / name, *arguments)
        self.stack.callback(node.stop)
        return node

    def add(self, name, *groups, model=None):
        file = self.folder / f"{name}.fleet"
        members.add_door(self.head.data, DoorOptions(name=name, groups=list(groups) or None, offline_days=7), file)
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

    def await_stream(self, store=None):
        """Waits for the first stored event. Asking nats-server 2.9.10 about a stream that it is making can crash it."""
        store = store or self.broker.store
        self.eventually(lambda: any(block.stat().st_size for block in store.rglob(f"{topics.EVENT_STREAM}/msgs/*.blk")))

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
        options |= {"inbox_prefix": topics.inbox(access.user), "error_cb": note, "allow_reconnect": False}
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

    def add_people(self, count, group, prints=1):
        """Commits many people at once, named after their group and a number."""
        self.enrol("pattern")
        gallery = self.head.gallery
        pattern = gallery.named("pattern").id
        (stored,), rows = gallery.prints_of(pattern)
        people = [Record(new_id(), f"{group}-{number:03}", (group,)) for number in range(count)]
        copies = [stored._replace(owner=each.id, digest=f"{n:032x}") for each in people for n in range(prints)]
        commit(gallery, Change(people, gone=[pattern], prints=copies, columns=rows[[0] * len(copies)]))

    @contextmanager
    def failing(self, node, fails):
        """The node's disk is full for the changes that `fails` picks."""
        transaction = node.gallery.transaction

        def commit(change):
            if fails(change):
                raise StorageError("The disk is full.", reason="disk_full")
            with transaction() as real:
                return real.commit(change)

        @contextmanager
        def failing_transaction():
            with transaction():
                yield SimpleNamespace(commit=commit)

        with patch.object(node.gallery, "transaction", failing_transaction):
            yield

    def equal(self, door, name):
        """Waits until the door has the head's record and prints of somebody."""

        def state(gallery):
            person = gallery.named(name)
            return person and (person.id, person.changed_at, sorted(gallery.prints_of(person.id)[0]))

        self.eventually(lambda: state(door.gallery) == state(self.head.gallery))


@pytest.fixture
def replies(monkeypatch):
    """Every reply that a door opens, in order. Functions in `replies.hooks` see each one before the door does."""

    class Replies(list):
        def prints(self):
            return sum(len(copy.prints) for reply in self for copy in reply.copies)

    seen, open_reply = Replies(), HeadSession._open
    seen.hooks = []

    def noting(session, answer):
        if reply := open_reply(session, answer):
            seen.append(reply)
            for hook in list(seen.hooks):
                hook(reply)
        return reply

    monkeypatch.setattr(HeadSession, "_open", noting)
    return seen


@pytest.fixture
def free_port():
    """Brokers start late and are killed, so their ports must stay reserved."""
    return brokers.free_port


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(replica, "MOST_PAGE_BYTES", replica.LEAST_PAGE_BYTES)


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
    site = lay_out(broker.own_broker(f"127.0.0.1:{free_port()}"))
    site.broker.start()
    site.head.start()
    eventually(lambda: site.head("fleet")["connected"])
    return site
