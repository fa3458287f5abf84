"""Keys, roles and limits, over TCP."""

import io
import sys
from dataclasses import replace

import pytest
import zmq
from PIL import Image, ImageOps

from edged.api.client import Client, DeviceKey
from edged.api.errors import BusyError, ForbiddenError, UnavailableError
from edged.server.zmq.connections import MOST_HELD_BY_ONE
from edged.service.admission.rates import RateLimits
from edged.service.keys import token_identity


def refusal(call, *arguments, **options):
    with pytest.raises(ForbiddenError) as caught:
        call(*arguments, **options)
    return caught.value.details["reason"]


def altered(file, **fields):
    file.write_text(replace(DeviceKey.read(file), **fields).text())
    return file


def test_a_scanner_gets_decisions_and_nothing_more(site, add_key, impression):
    key = add_key("--rate", 1000)
    with Client(key=key) as scanner:
        reply = scanner.identify(impression(0, 1))
        assert reply.keys() == {"match", "quality"}
        assert reply["match"] == {"subject": "ada", "finger": 0}
        assert site.client.events(latest=True, limit=1)["events"][0]["device"] == key.stem
        assert scanner.identify(impression(3))["match"] is None
        assert scanner.verify("ada", impression(0, 1)) == {"verified": True}
        assert scanner.verify("bao", impression(0, 1)) == scanner.verify("nobody", impression(0, 1))
        assert scanner.classify(impression(0))["pattern"] in "ALRTW"
        assert scanner.enhance(impression(0))["image"].startswith(b"\x89PNG")
        assert refusal(scanner.candidates, impression(0)) == "role"


def test_a_poor_print_does_not_tell_a_scanner_who_is_enrolled(site, add_key, wire):
    scanner = wire(site.tcp, DeviceKey.read(add_key()))
    blank = [{"data": bytes(300 * 300), "width": 300, "height": 300}]
    assert scanner.call("verify", subject="ada", prints=blank) == scanner.call("verify", subject="zed", prints=blank)


def test_an_examiner_gets_scores_and_lists(add_key, impression):
    with Client(key=add_key("--role", "examiner")) as examiner:
        assert examiner.identify(impression(0, 1))["match"]["score"] > 0
        assert examiner.candidates(impression(0, 1), hit_rate=1.0)["candidates"][0]["subject"] == "ada"


@pytest.mark.parametrize("role", ["scanner", "examiner"])
def test_only_an_operator_changes_lists_or_loosens(add_key, impression, role):
    probe = impression(0, 1)
    with Client(key=add_key("--role", role, "--rate", 1000)) as device:
        assert refusal(device.enroll, "mallory", impression(3)) == "role"
        assert refusal(device.remove, "ada") == "role"
        assert refusal(device.list) == refusal(device.get, "ada") == "role"
        assert refusal(device.call, "templates", subject="ada") == "role"
        assert refusal(device.identify, probe, search="exhaustive") == "exhaustive"
        assert refusal(device.identify, probe, fpir=0.0011) == "threshold"
        assert refusal(device.verify, "ada", probe, fmr=0.0001) == "threshold"
        assert device.identify(probe, fpir=0.0005)["match"]["subject"] == "ada"


def test_an_operator_gets_everything(site, add_key, impression):
    key = add_key("--role", "operator")
    with Client(key=key) as operator:
        assert operator.list()["subjects"] == ["ada", "bao", "chidi"]
        assert len(operator.identify(impression(0, 1), search="exhaustive", fpir=0.1)["candidates"]) == 3
        assert operator.info()["public_key"] == DeviceKey.read(key).server_key


def test_revoking_shuts_an_open_connection_out(site, add_key, cli, wire, scrape):
    key = add_key()
    device = wire(site.tcp, DeviceKey.read(key))
    assert device.call("ping")["ok"]
    assert key.stem in cli("keys", "list", "--data", site.data).out
    refused = scrape(site.metrics)("edged_refused_keys_total")

    assert cli("keys", "revoke", key.stem, "--data", site.data).code == 0
    assert device.call("ping")["error"]["code"] == "forbidden"
    with Client(key=key) as again:
        assert refusal(again.ping) == "unknown_key"
    assert scrape(site.metrics)("edged_refused_keys_total") >= refused + 2
    assert key.stem not in cli("keys", "list", "--data", site.data).out
    assert cli("keys", "revoke", key.stem, "--data", site.data).code == 2


def test_a_key_that_was_never_listed_is_told_so(add_key):
    public, secret = (key.decode() for key in zmq.curve_keypair())
    with Client(key=altered(add_key(), public_key=public, secret_key=secret)) as stranger:
        assert refusal(stranger.ping) == "unknown_key"


def test_a_listed_public_key_is_useless_without_its_secret(add_key):
    key = altered(add_key(), secret_key=zmq.curve_keypair()[1].decode())
    with Client(key=key, connect_timeout=1) as thief, pytest.raises(UnavailableError, match="handshake"):
        thief.ping()


def test_the_key_file_of_another_daemon_is_named(add_key):
    key = altered(add_key(), server_key=zmq.curve_keypair()[0].decode())
    with Client(key=key, connect_timeout=1) as lost, pytest.raises(UnavailableError, match="from this daemon"):
        lost.ping()


def test_plain_tcp_gets_no_answer(site, wire):
    assert refusal(Client, site.tcp) == "no_key"
    plain = wire(site.tcp)
    plain.send("ping")
    assert not plain.socket.poll(300)


def test_a_missing_or_damaged_list_admits_nobody(site, add_key, tmp_path):
    key = add_key()
    folder = site.data / "keys"
    with Client(key=key) as device:
        device.ping()
        folder.rename(tmp_path / "away")
        try:
            assert refusal(device.ping) == "unknown_key"
        finally:
            (tmp_path / "away").rename(folder)
        device.ping()
        (entry,) = (path for path in folder.glob("*.json") if key.stem in path.read_text())
        entry.write_text("{}")
        assert refusal(device.ping) == "unknown_key"


def test_adding_a_key_overwrites_nothing(site, add_key, cli, tmp_path):
    key = add_key()
    text = key.read_text()
    assert key.stat().st_mode & 0o777 == 0o600
    assert "exists" in cli("keys", "add", "another", "--data", site.data, "-o", key).err
    assert "is listed" in cli("keys", "add", key.stem, "--data", site.data, "-o", tmp_path / "second").err
    assert cli("keys", "add", "../up", "--data", site.data, "-o", tmp_path / "third").code == 2
    assert list(tmp_path.iterdir()) == [key]
    assert key.read_text() == text


def test_a_device_has_its_own_resolution_and_mirroring(add_key, impression):
    image = Image.open(io.BytesIO(impression(1, 1)))
    sensed = io.BytesIO()
    ImageOps.mirror(image).resize((2 * image.width, 2 * image.height)).save(sensed, "PNG")
    with Client(key=add_key("--dpi", 1000, "--mirrored")) as device:
        assert device.identify(sensed.getvalue())["match"]["subject"] == "bao"
        stated = {"data": impression(1, 1), "dpi": 500, "mirrored": False}
        assert device.identify(stated)["match"]["subject"] == "bao"


def test_a_rate_limit_covers_all_of_a_keys_connections_and_no_other_key(site, add_key, wire):
    key = DeviceKey.read(add_key("--rate", 0.01))
    first, second = wire(site.tcp, key), wire(site.tcp, key)
    assert first.call("info")["ok"]
    error = second.call("info")["error"]
    assert (error["code"], error["reason"]) == ("busy", "rate_limit")
    assert 0 < error["retry_after_ms"] <= 100_000
    assert second.call("ping")["ok"]
    assert wire(site.tcp, DeviceKey.read(add_key())).call("info")["ok"]


def test_a_bucket_refills_at_its_rate_up_to_its_burst():
    limits = RateLimits()

    def allowed(now):
        for count in range(100):
            try:
                limits.spend("key", 4, now)
            except BusyError:
                return count

    assert [allowed(now) for now in (0, 0.1, 0.5, 1000)] == [8, 0, 2, 8]


@pytest.mark.skipif(sys.platform != "linux", reason="needs the kernel's count of a connection's bytes")
def test_a_message_that_never_ends_gets_its_connection_cut(site, add_key, wire, scrape, eventually):
    cut = scrape(site.metrics)("edged_cut_connections_total")
    key = DeviceKey.read(add_key())
    hoarder = wire(site.tcp, key)
    # A socket sends nothing until a message is complete, so this one is only far longer than the daemon will hold.
    frame = bytes(2**16)
    hoarder.socket.send_multipart([frame] * (8 * MOST_HELD_BY_ONE // len(frame)), copy=False)
    eventually(lambda: scrape(site.metrics)("edged_cut_connections_total") > cut)
    assert wire(site.tcp, key).call("ping")["ok"]


def test_a_keys_terms_change_on_its_open_connection(site, add_key, cli, impression):
    key = add_key()
    with Client(key=key) as door:
        assert door.identify(impression(0, 1))["match"]["subject"] == "ada"
        assert cli("keys", "update", key.stem, "--group", "lab", "--data", site.data).code == 0
        assert door.identify(impression(0, 1))["match"] is None
        assert cli("keys", "update", key.stem, "--all-groups", "--data", site.data).code == 0
        assert door.identify(impression(0, 1))["match"]["subject"] == "ada"
    (listed,) = (device for device in site.client.keys()["devices"] if device["name"] == key.stem)
    assert listed["last_heard"]
    assert listed["quality"] > 0


def test_a_token_is_stored_hashed_and_is_no_key(engine, data, holding):
    token = engine.add_key("payroll", token=True, role="examiner")["token"]
    assert holding(data, token.encode()) == []
    assert engine.service.principal(token_identity(token), "token").role == "examiner"
    assert engine.service.principal(token_identity(token), "key") is None
    engine.revoke_key("payroll")
    assert engine.service.principal(token_identity(token), "token") is None


def test_a_key_listed_by_the_first_release_is_still_served(engine, data):
    (data / "keys").mkdir()
    (data / "keys/ab.json").write_text('{"name":"front-door","role":"scanner","rate":10.0,"dpi":null,"mirrored":false}')
    assert engine.service.principal("ab").name == "front-door"
