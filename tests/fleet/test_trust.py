"""What a broker, a door and a replaced head are not believed about."""

import asyncio

import pytest

from edged.api.errors import ForbiddenError
from edged.fleet import administration, broker, postings, sealing, subjects
from edged.fleet.caller import UnheardError
from edged.fleet.calls import Envelope
from edged.fleet.charter import Recovery
from edged.fleet.postings import Label
from edged.fleet.reader import Posting
from edged.fleet.registry import Registry
from tools.fleet.brokers import Server


def keys_of(door):
    return {postings.key_name(key): key for key in door.part._replica.place.keys}


def test_a_doors_user_may_only_read_its_feed_and_call(fleet):
    own, other = fleet.door("lab", "lab").ticket, fleet.door("office", "office").ticket
    stream = subjects.roster_stream
    writes = [
        f"$JS.API.STREAM.MSG.GET.{stream(other.feed)}",
        f"$JS.API.STREAM.INFO.{stream(other.feed)}",
        f"$JS.API.STREAM.MSG.DELETE.{stream(own.feed)}",
        f"$JS.API.CONSUMER.CREATE.{stream(own.feed)}",
        f"{subjects.roster(own.feed)}.x",
        subjects.call(other.user),
        subjects.EVENTS,
    ]
    reads = [f"{subjects.roster(other.feed)}.>", f"{subjects.inbox(other.user)}.>", subjects.EVENTS, "edged.call.*"]
    fleet.eventually(lambda: list(fleet.broker.store.rglob(stream(own.feed))))
    with fleet.client(own) as client:
        for subject in writes:
            client.run(client.publish(subject, b"{}"))
        for subject in reads:
            client.run(client.subscribe(subject))
        client.run(client.jetstream().stream_info(stream(own.feed)))
    assert sum("permissions violation" in error for error in client.errors) == len(writes) + len(reads)


def test_replayed_and_unsigned_postings_change_nothing(fleet, eventually):
    fleet.enrol("ada", "lab")
    door = fleet.door("lab", "lab")
    feed, (key,) = door.ticket.feed, keys_of(door).values()
    (old,) = fleet.messages(feed)
    plain = postings.opened(Label.of(old.subject), old.data, keys_of(door), door.ticket.charter.signing)
    fleet.head("remove", subject="ada")
    fleet.holds(door)
    later = Label.of(old.subject)._replace(serial=2**63 - 1)
    _, (own_making,) = postings.posted(later, plain, key, sealing.signer(door.ticket.secret))
    arrivals = []
    door.gallery.listeners.append(lambda _, change: arrivals.extend(person.name for person in change.people))
    fleet.head.stop()  # or it would erase them first
    replica = door.part._replica
    eventually(lambda: door.part._problem)  # a door that keeps calling an absent head must still read
    position = replica.place.position
    with fleet.client() as client:
        for subject, data in ((old.subject, old.data), (later.subject, own_making), (later.subject, old.data)):
            client.run(client.jetstream().publish(subject, data))
    eventually(lambda: replica.place.position > position)
    fleet.head.start()
    fleet.enrol("bob", "lab")
    fleet.holds(door, "bob")
    assert arrivals == ["bob"]


def test_a_withheld_removal_earns_no_lease_and_is_made_good(fleet, monkeypatch, eventually):
    fleet.enrol("ada", "lab")
    fleet.enrol("bob", "lab")
    door = fleet.door("lab", "lab")
    take, renew = door.part._replica.take, door.part.lease.renew
    renewals = []

    def withholding(edition, read, excused):
        return take(edition, [each if each.label.version else Posting(None, b"", each.end) for each in read], excused)

    def renewing(asked, behind, escrow):
        renewals.append((behind, door.names()))
        renew(asked, behind, escrow)

    monkeypatch.setattr(door.part._replica, "take", withholding)
    monkeypatch.setattr(door.part.lease, "renew", renewing)
    fleet.head("remove", subject="bob")
    fleet.enrol("cy", "lab")
    eventually(lambda: (0, ["ada", "cy"]) in renewals)
    assert not any("cy" in names and "bob" in names for _, names in renewals)


def test_a_proof_shuts_out_postings_that_were_withheld_before_it(fleet, monkeypatch, eventually):
    """An enrolment and its removal cancel out, so a door that saw neither is current. It must not take the first."""
    door = fleet.door("lab", "lab")
    replica = door.part._replica
    take, withheld = replica.take, []
    monkeypatch.setattr(replica, "take", lambda edition, read, excused: withheld.extend(read) or True)
    fleet.enrol("ada", "lab")
    eventually(lambda: withheld)
    fleet.head("remove", subject="ada")
    eventually(lambda: replica.place.serial.number > withheld[0].label.serial)
    fleet.broker.kill()
    take("", withheld[:1], 0)
    assert door.names() == []


def test_old_calls_and_answers_count_for_nothing(fleet):
    door, other = fleet.door("lab", "lab"), fleet.add("other", "lab").ticket
    subject = subjects.call(door.ticket.user)
    with fleet.client() as client:
        answers = client.run(client.subscribe(f"{subjects.inbox(door.ticket.user)}.>"))
        calls = client.run(client.subscribe(subject))
        call = client.run(calls.next_msg(60))
        while (answer := client.run(answers.next_msg(60))).subject != call.reply:
            pass
    door.stop()
    liaisons = fleet.head.part._liaisons
    with fleet.client(door.ticket) as client:
        client.run(client.request(subject, call.data, 60))  # whatever was under way has been answered by now
        heard = liaisons[door.ticket.user].sighting().heard
        client.run(client.request(subject, call.data, 60))
        assert liaisons[door.ticket.user].sighting().heard == heard
    with fleet.client(other) as client:
        reply = client.run(client.request(subjects.call(other.user), call.data, 60))
        assert Envelope.unpacked(reply.data).sealed == b""
    fleet.broker.kill()
    caller = door.start().part._caller
    caller.report(True)
    with pytest.raises(UnheardError, match="old one"):
        caller.hear(answer.data)


@pytest.mark.parametrize("broker_reloads", [True, False])
def test_revoking_cuts_a_door_off_and_changes_the_key(fleet, monkeypatch, eventually, broker_reloads):
    fleet.enrol("ada", "lab")
    stolen, sound = fleet.door("stolen", "lab"), fleet.door("sound", "lab")
    if not broker_reloads:
        monkeypatch.setattr(broker, "reload", lambda data: None)
    administration.revoke(fleet.head.data, "stolen")
    fleet.enrol("bob", "lab")
    fleet.holds(sound, "ada", "bob")
    last = fleet.messages(sound.ticket.feed)[-1]
    with pytest.raises(sealing.ForgedError):
        postings.opened(Label.of(last.subject), last.data, keys_of(stolen), stolen.ticket.charter.signing)
    cause = "revoked" if broker_reloads else "No word"
    eventually(lambda: cause in (stolen("fleet")["problem"] or ""))
    assert stolen.names() == ["ada"]
    if broker_reloads:
        assert fleet.door("new", "lab").names() == ["ada", "bob"]
        for name in ("sound", "new"):
            administration.revoke(fleet.head.data, name)
        (streams,) = fleet.broker.store.glob("jetstream/EDGED_*")
        eventually(lambda: not (streams / "streams" / subjects.roster_stream(sound.ticket.feed)).exists())


@pytest.mark.parametrize("teller", ["head", "door"])
def test_a_promoted_door_takes_over_and_the_old_head_is_fenced(lay_out, free_port, impression, eventually, teller):
    first, second = (f"127.0.0.1:{free_port()}" for _ in range(2))
    fleet = lay_out(administration.own_broker(first, [first, second]))
    door, standby = fleet.add("lab", "lab"), fleet.add("standby")
    fleet.broker.start()
    old = fleet.head.start()
    fleet.enrol("ada", "lab")
    fleet.enrol("bob", "office")
    for node in (door.start(), standby.start()):
        eventually(lambda: node("fleet")["ready"])  # noqa: B023
    recovery = Recovery.read(old.data / "fleet/recovery.key", "a key")
    with pytest.raises(ForbiddenError, match="every group"):
        administration.promote(door.data, recovery)
    with pytest.raises(ForbiddenError, match="another fleet"):
        administration.promote(standby.data, Recovery.new())
    old.stop()
    fleet.broker.kill()

    estate = administration.promote(standby.data, recovery, second)
    assert list(estate.doors) == ["lab"]
    eventually(lambda: standby("fleet")["role"] == "head")
    with Server(broker.configuration_of(standby.data, estate)):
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
    administration.promote(standby.data, Recovery.read(fleet.head.data / "fleet/recovery.key", "a key"))
    account = (broker.folder_of(standby.data) / broker.ACCOUNT).read_text()
    (broker.folder_of(fleet.head.data) / broker.ACCOUNT).write_text(account)
    broker.reload(fleet.head.data)
    eventually(lambda: fleet.head("fleet")["role"] == "deposed")
    fleet.enrol("bob", "lab", at=standby)
    fleet.holds(door, "ada", "bob")
    with fleet.client(former) as client:
        client.run(client.publish(f"{subjects.roster(door.ticket.feed)}.x"))
        eventually(lambda: client.run(asyncio.sleep(0.01)) or client.errors)
    assert "permissions violation" in client.errors[0]


def test_a_sheet_widens_nothing_that_a_promoted_door_cannot_vouch_for(fleet, eventually):
    for name in ("ada", "bob"):
        fleet.enrol(name, "lab", "vault")
    fleet.head("update", subject="bob", groups=["lab"])
    standby = fleet.door("standby")
    fleet.head.stop()
    administration.promote(standby.data, Recovery.read(fleet.head.data / "fleet/recovery.key", "a key"))
    eventually(lambda: standby("fleet")["role"] == "head")
    listed = [
        standby("update", subject=name, groups=["lab", "shop", "vault"], from_file=True) for name in ("ada", "bob")
    ]
    assert [each["groups"] for each in listed] == [["lab", "shop", "vault"], ["lab"]]
