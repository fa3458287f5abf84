"""The commands, the unit, the metrics and the alerts, and a site's own cluster."""

import re
import signal
import subprocess
from pathlib import Path

import pytest
from prometheus_client import generate_latest

from edged.fleet.admin import broker
from edged.fleet.protocol.ticket import Ticket
from tools.fleet.brokers import Cluster
from tools.fleet.relay import HOST, Network

ROOT = Path(__file__).parents[2]


def succeeds(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def command(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: cli("fleet", *words, "--data", "the head's $dätä")


def test_the_commands_work_with_nothing_running(command, program, tmp_path):
    config = command("init", "--listen", "*:9749", "--address", "head.example:9749", "--json").json["config"]
    assert command("add", "lab-1", "--group", " lab", "--group", "store").code == 0
    assert command("add", "spare", "--everybody", "--offline-days", "30").code == 0
    assert command("add", "payroll", "--subscriber").code == 0
    succeeds(program("nats-server"), "-t", "-c", config, cwd="/")
    file = tmp_path / "lab-1.fleet"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    ticket = Ticket.read(file, "a ticket")
    assert (ticket.groups, ticket.servers, ticket.offline_days) == (["lab", "store"], ["head.example:9749"], 7)
    assert "lab" not in Path(config).with_name(broker.ACCOUNT).read_text()
    assert {path.stat().st_mode & 0o077 for path in (file, *Path(config).parents[1].rglob("*"))} == {0}
    assert command("update", "spare", "--group", "vault").code == 0
    updated = command("update", "spare", "--everybody", "--json").json
    assert (updated["groups"], updated["offline_days"]) == (None, 30)
    updated = command("update", "lab-1", "--offline-days", "2", "--json").json
    assert (updated["groups"], updated["offline_days"]) == (["lab", "store"], 2)
    listed = command("list")
    assert re.search(r"lab-1 +lab, store +new +never", listed.out)
    assert "recovery.key is still on the head" in listed.err
    for name in ("lab-1", "payroll"):
        assert command("revoke", name).code == 0
    listed = command("list", "--json").json
    assert ([door["name"] for door in listed["doors"]], listed["subscribers"]) == (["spare"], [])
    assert ticket.user not in Path(config).with_name(broker.ACCOUNT).read_text()


def test_mistakes_are_named_and_change_nothing(command, tmp_path):
    def refused(words, message):
        result = command(*words.split())
        assert (result.code, message in result.err) == (2, True), result.err

    refused("add door --group lab", "edged fleet init")
    refused("init --listen 9749", "HOST:PORT")
    refused("init --listen a:1 --server b:1", "--server")
    (tmp_path / "ca.pem").write_text("not a certificate")
    refused("init --server b:1 --ca ca.pem", "no certificate")
    assert command("init").code == command("add", "door", "--group", "lab").code == 0
    refused("init", "already")
    refused("add other", "--everybody")
    refused("add ../other --group lab", "name")
    refused("add other --group lab --offline-days 0", "offline_days")
    refused("add door --group lab -o again.fleet", "Revoke it first")
    refused("add other --group lab -o door.fleet", "exists")
    refused("update door", "Say what changes")
    refused("update door --group lab --everybody", "Say what changes")
    refused("update door --offline-days 0", "offline_days")
    refused("update other --everybody", "No door named other")
    refused("revoke other", "Nothing named other")
    refused("promote --recovery door.fleet", "recovery key")
    assert [door["name"] for door in command("list", "--json").json["doors"]] == ["door"]
    assert [path.name for path in tmp_path.glob("*.fleet")] == ["door.fleet"]


def test_the_metrics_are_documented_and_the_alerts_fire(fleet, program, eventually):
    door = fleet.door("lab-door", "lab")
    fleet.add("unplugged", "lab")
    eventually(lambda: len(fleet.head("fleet")["doors"]) == 2 and fleet.row("lab-door")["state"] == "current")
    pages = [generate_latest(node.engine.service.metrics.registry).decode() for node in (fleet.head, door)]
    assert 'edged_fleet_door_ready{door="unplugged"} 0.0' in pages[0]
    rules = (ROOT / "deploy/fleet-alerts.yml").read_text()
    documented = set(re.findall(r"edged_fleet\w+", (ROOT / "docs/fleet.md").read_text()))
    for page in pages:
        succeeds(program("promtool"), "check", "metrics", input=page)
        assert 'edged_fleet_door_ready{door="lab-door"} 1.0' in page
        served = set(re.findall(r"^edged_fleet\w+", page, re.MULTILINE))
        assert served == documented == set(re.findall(r"edged_fleet\w+", rules))
    cases = ROOT / "deploy/fleet-alerts_test.yml"
    succeeds(program("promtool"), "test", "rules", cases)
    assert set(re.findall(r"alertname: (\w+)", cases.read_text())) == set(re.findall(r"- alert: (\w+)", rules))


def test_the_brokers_unit_is_confined_to_the_folder_that_init_writes(program):
    unit = ROOT / "systemd/edged-broker.service"
    report = succeeds(program("systemd-analyze"), "security", "--offline=true", unit)
    assert float(re.search(r"exposure level for \S+: ([\d.]+)", report)[1]) <= 2
    folder = broker.folder_of(Path("/var/lib/edged"))
    assert f"BindPaths={folder}\n" in unit.read_text()
    assert f"-c {folder / broker.CONFIGURATION}\n" in unit.read_text()


def test_no_port_is_handed_out_twice_or_to_a_relay(free_port):
    """A node whose port is taken never starts, and a relay on its own target's port connects to itself without end."""
    ports = [free_port() for _ in range(120)]
    with Network() as network:
        ports += [network.relay(ports[0]).port for _ in range(120)]
    assert len(set(ports)) == len(ports)


@pytest.fixture
def clustered(lay_out, tmp_path, eventually):
    """A head on three nodes, with ada enrolled, and a door that was added while they ran."""
    with Network() as network:
        cluster = Cluster(tmp_path, network)
        fleet = lay_out(broker.site_broker([f"{HOST}:{port}" for port in cluster.ports], cluster.authority))
        cluster.install(fleet.broker.configuration)
        for node in cluster.nodes:
            fleet.stack.enter_context(node)
        fleet.head.start()
        fleet.enrol("ada", "lab")
        eventually(lambda: all("Server is ready" in node.log.read_text() for node in cluster.nodes))
        door = fleet.add("lab", "lab")
        cluster.install(fleet.broker.configuration)
        for node in cluster.nodes:
            node.process.send_signal(signal.SIGHUP)
        fleet.holds(door.start(), "ada")
        yield fleet, cluster.nodes, door
        fleet.stack.close()


def test_a_sites_cluster_takes_a_new_door_and_outlives_a_node(clustered):
    fleet, nodes, door = clustered
    nodes[0].kill()
    fleet.enrol("bob", "lab")
    fleet.head("remove", subject="ada")
    fleet.holds(door, "bob")
