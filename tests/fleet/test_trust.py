"""What a broker, a door and a replaced head are not believed about."""

import asyncio

import pytest

from edged.api.errors import ForbiddenError
from edged.fleet.admin import broker, heads, members
from edged.fleet.head.registry import Registry
from edged.fleet.protocol import topics
from edged.fleet.protocol.charter import RecoveryKey
from edged.fleet.protocol.messages import Envelope, Reply, Request, SubjectCopy, Want
from edged.fleet.replica.head_session import BadReplyError
from tools.fleet.brokers import Server


def test_a_doors_user_may_only_ask_the_head(fleet):
    own, other = fleet.door("lab", "lab").ticket, fleet.door("office", "office").ticket
    writes = ["$JS.API.STREAM.LIST", topics.requests(other.user), topics.news(other.user), topics.EVENTS]
    reads = [f"{topics.inbox(other.user)}.>", topics.EVENTS, "edged.call.*"]
    with fleet.client(own) as client:
        for topic in writes:
            client.run(client.publish(topic, b"{}"))
        for topic in reads:
            client.run(client.subscribe(topic))
        client.run(client.request(topics.requests(own.user), Envelope(charter=own.charter).packed(), 60))
    assert sum("permissions violation" in error for error in client.errors) == len(writes) + len(reads)


def test_a_door_gets_nobody_outside_its_groups_by_asking(fleet, replies, monkeypatch, eventually):
    fleet.enrol("ada", "lab", "board")
    fleet.enrol("bob", "office")
    door = fleet.door("lab", "lab")
    wanted = [Want(fleet.head.gallery.named(name).id, []) for name in ("bob", "ada")]
    monkeypatch.setattr(door.part._session.sync, "wanted", lambda _: wanted)
    bob, ada = eventually(lambda: next((reply.copies for reply in replies if len(reply.copies) == 2), None))
    assert (bob, ada.record["groups"]) == (SubjectCopy(id=bob.id), ["lab"])


def test_a_removal_that_the_changes_lack_earns_no_lease_and_is_made_good(fleet, replies, monkeypatch, eventually):
    fleet.enrol("ada", "lab")
    fleet.enrol("bob", "lab")
    door, gallery = fleet.door("lab", "lab"), fleet.head.gallery
    bob, changed_since, renew, renewals = gallery.named("bob").id, gallery.changed_since, door.part.lease.renew, []

    def lacking(after, limit):
        return [pair for pair in changed_since(after, limit + 1) if pair[1] != bob or gallery.record(bob)][:limit]

    def renewing(*arguments):
        renewals.append(door.names())
        renew(*arguments)

    monkeypatch.setattr(gallery, "changed_since", lacking)
    monkeypatch.setattr(door.part.lease, "renew", renewing)
    with gallery.transaction():
        fleet.head("remove", subject="bob")
        fleet.enrol("cy", "lab")
    eventually(lambda: ["ada", "cy"] in renewals)
    assert not any("cy" in names and "bob" in names for names in renewals)
    assert replies.prints() == 3


def test_old_requests_and_replies_count_for_nothing(fleet):
    door, other = fleet.door("lab", "lab"), fleet.add("other", "lab").ticket
    topic, key = topics.requests(door.ticket.user), door.part._session._key
    with fleet.client() as client:
        answers = client.run(client.subscribe(f"{topics.inbox(door.ticket.user)}.>"))
        requests = client.run(client.subscribe(topic))
        request = client.run(requests.next_msg(60))
        while (answer := client.run(answers.next_msg(60))).subject != request.reply:
            pass
    assert Request.decrypted(key, Envelope.unpacked(request.data).sealed).token
    door.stop()
    with fleet.client(door.ticket) as client:
        again = client.run(client.request(topic, request.data, 60))
        heard = fleet.row("lab")["last_heard"]
        client.run(client.request(topic, request.data, 60))
        assert fleet.row("lab")["last_heard"] == heard
        assert Reply.decrypted(key, Envelope.unpacked(again.data).sealed).changes is None
    with fleet.client(other) as client:
        reply = client.run(client.request(topics.requests(other.user), request.data, 60))
        assert Envelope.unpacked(reply.data).sealed == b""
    fleet.broker.kill()
    session = door.start().part._session
    fleet.eventually(lambda: session.sync)
    session.request(4096)
    with pytest.raises(BadReplyError, match="old one"):
        session.take(answer.data)


@pytest.mark.parametrize("broker_reloads", [True, False])
def test_revoking_cuts_a_door_off(fleet, monkeypatch, eventually, broker_reloads):
    monkeypatch.setattr("edged.fleet.replica.replica.REPLY_SECONDS", 2)
    fleet.enrol("ada", "lab")
    stolen, sound = fleet.door("stolen", "lab"), fleet.door("sound", "lab")
    if not broker_reloads:
        monkeypatch.setattr(broker, "reload", lambda data: None)
    members.revoke(fleet.head.data, "stolen")
    fleet.enrol("bob", "lab")
    fleet.holds(sound, "ada", "bob")
    cause = "revoked" if broker_reloads else "No word"
    eventually(lambda: cause in (stolen("fleet")["problem"] or ""))
    assert stolen.names() == ["ada"]


@pytest.mark.parametrize("teller", ["head", "door"])
def test_a_promoted_door_takes_over_and_the_old_head_is_fenced(lay_out, free_port, impression, eventually, teller):
    first, second = (f"127.0.0.1:{free_port()}" for _ in range(2))
    fleet = lay_out(broker.own_broker(first, [first, second]))
    door, standby = fleet.add("lab", "lab"), fleet.add("standby")
    fleet.broker.start()
    old = fleet.head.start()
    fleet.enrol("ada", "lab")
    fleet.enrol("bob", "office")
    for node in (door.start(), standby.start()):
        eventually(lambda: node("fleet")["ready"])  # noqa: B023
    recovery = RecoveryKey.read(old.data / "fleet/recovery.key", "a key")
    with pytest.raises(ForbiddenError, match="every group"):
        heads.promote(door.data, recovery)
    with pytest.raises(ForbiddenError, match="another fleet"):
        heads.promote(standby.data, RecoveryKey.new())
    old.stop()
    fleet.broker.kill()

    setup = heads.promote(standby.data, recovery, second)
    assert list(setup.doors) == ["lab"]
    eventually(lambda: standby("fleet")["role"] == "head")
    with Server(broker.configuration_of(standby.data, setup)):
        fleet.enrol("cy", "lab", at=standby)
        standby("remove", subject="ada")
        fleet.holds(door, "cy")
        standby.stop()
        fleet.enrol("dee", "lab", at=standby.start())
        fleet.holds(door, "cy", "dee")

    (door if teller == "head" else standby).stop()
    fleet.broker.start()
    old.start()
    eventually(lambda: old("fleet")["role"] == "deposed")
    if teller == "head":
        door.start()
    assert door.names() == ["cy", "dee"]
    old.stop()
    old.start()
    assert old.refusal("remove", subject="bob") == ("forbidden", "deposed")
    assert old.refusal("identify", prints=[{"data": impression(0, 1)}]) == ("forbidden", "deposed")


def test_on_a_shared_broker_the_old_head_loses_its_rights_and_learns_why(fleet, eventually):
    fleet.enrol("ada", "lab")
    door, standby = fleet.door("lab", "lab"), fleet.door("standby")
    former = Registry.of(fleet.head.data).own_access()
    heads.promote(standby.data, RecoveryKey.read(fleet.head.data / "fleet/recovery.key", "a key"))
    account = (broker.folder_of(standby.data) / broker.ACCOUNT).read_text()
    (broker.folder_of(fleet.head.data) / broker.ACCOUNT).write_text(account)
    broker.reload(fleet.head.data)
    eventually(lambda: fleet.head("fleet")["role"] == "deposed")
    fleet.enrol("bob", "lab", at=standby)
    fleet.holds(door, "ada", "bob")
    with fleet.client(former) as client:
        client.run(client.publish(topics.news(door.ticket.user)))
        eventually(lambda: client.run(asyncio.sleep(0.01)) or client.errors)
    assert "permissions violation" in client.errors[0]


def test_a_sheet_widens_nothing_that_a_promoted_door_cannot_vouch_for(fleet, eventually):
    for name in ("ada", "bob"):
        fleet.enrol(name, "lab", "vault")
    fleet.head("update", subject="bob", groups=["lab"])
    standby = fleet.door("standby")
    fleet.head.stop()
    heads.promote(standby.data, RecoveryKey.read(fleet.head.data / "fleet/recovery.key", "a key"))
    eventually(lambda: standby("fleet")["role"] == "head")
    listed = [
        standby("update", subject=name, groups=["lab", "shop", "vault"], from_file=True) for name in ("ada", "bob")
    ]
    assert [each["groups"] for each in listed] == [["lab", "shop", "vault"], ["lab"]]
