"""deploy/, systemd/ and examples/, each with the real program that reads it."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from numba.core.caching import _CacheLocator

import edged

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
NOBODY = 65534


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False, **options)


def succeeds(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def test_the_units_verify_cleanly(program, tmp_path):
    installed = str(Path(sys.executable).with_name("edged"))
    for unit in (*ROOT.glob("systemd/*.service"), *ROOT.glob("systemd/*.timer")):
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/edged/bin/edged", installed))
    units = list(tmp_path.iterdir())
    (tmp_path / "edged.service.d").mkdir()
    shutil.copy(ROOT / "systemd/edged.encryption.conf", tmp_path / "edged.service.d")
    assert succeeds(program("systemd-analyze"), "verify", *units) == ""


@pytest.mark.parametrize("unit", ["edged.service", "edged-backup.service"])
def test_a_units_exposure_is_at_most_2(program, unit):
    report = succeeds(program("systemd-analyze"), "security", "--offline=true", ROOT / "systemd" / unit)
    assert float(re.search(r"exposure level for \S+: ([\d.]+)", report)[1]) <= 2


def test_the_backup_units_command_works(site, cli, tmp_path):
    command = re.search(r"ExecStart=\S+ (.*)", (ROOT / "systemd/edged-backup.service").read_text())[1]
    (tmp_path / "edged.toml").write_text(f'data = "{site.data}"')
    command = command.replace("/etc/edged", str(tmp_path)).replace("/var/backups/edged", str(tmp_path / "backups"))
    (tmp_path / "backups").mkdir()
    assert cli(*command.split(), "--json").json["subjects"] == 3


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_an_unprivileged_user_serves_from_a_read_only_install(program, start_daemon, site, impression, cli):
    """The package belongs to root, so the user can write to its state and its cache alone."""
    package = Path(edged.__file__).parent
    if package.stat().st_uid == NOBODY or package.stat().st_mode & 0o002:
        pytest.skip("the package is writable by anyone")
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch)
        top.chmod(0o755)
        for own in ("state", "cache"):
            (top / own).mkdir()
        # Its cache starts with the kernels that the site's daemon compiled, which saves the test a minute.
        for compiled in package.rglob("__pycache__"):
            name = _CacheLocator.get_suitable_cache_subpath(str(compiled.parent / "kernel.py"))
            shutil.copytree(compiled, top / "cache/numba" / name)
        for path in top.rglob("*"):
            os.chown(path, NOBODY, NOBODY)
        # The one privilege left is to read: the interpreter may lie under root's home, and the tests' umask is unknown.
        drop = ["--reuid", str(NOBODY), "--regid", str(NOBODY), "--clear-groups", "--no-new-privs"]
        drop += ["--inh-caps", "+dac_read_search", "--ambient-caps", "+dac_read_search"]
        environment = {
            "HOME": "/nonexistent",
            "XDG_CACHE_HOME": f"{top}/cache",
            "NUMBA_CACHE_DIR": f"{top}/cache/numba",
        }
        daemon = start_daemon(
            data=top / "state",
            program=[program("setpriv"), *drop, sys.executable, "-P", "-m", "edged"],
            environment=environment,
        )
        daemon.client.enroll("ada", impression(0))
        assert daemon.client.identify(impression(0, 1))["match"]["subject"] == "ada"
        assert cli("keys", "add", "door", "--data", top / "state", "-o", top / "door.key").code == 0
        assert daemon.stop() == 0
        assert "sudo -u" in cli("remove", "ada", "--data", top / "state").err
        assert {path.stat().st_uid for path in (top / "state").rglob("*")} == {NOBODY}


ENCRYPTED_SITE = """
for folder in /etc /opt /var/lib /var/cache /root; do
    mkdir -p "upper$folder" "work$folder"
    mount -t overlay overlay -o "lowerdir=$folder,upperdir=upper$folder,workdir=work$folder" "$folder" || exit 77
done
mount -t tmpfs tmpfs /run
set -e
chmod 755 /root
rm -rf /etc/edged /opt/edged /var/lib/edged /var/lib/systemd/credential.secret /root/edged-recovery.key
[ -s /etc/machine-id ] || systemd-machine-id-setup
systemd-sysusers "$CHECKOUT/systemd/edged.sysusers"
install -d -m 700 -o edged -g edged /var/lib/edged /var/cache/edged
mkdir -p /opt/edged/bin
printf '#!/bin/sh\\nPYTHONPATH=%s exec %s -P -m edged "$@"' "$CHECKOUT" "$PYTHON" >/opt/edged/bin/edged
chmod 755 /opt/edged/bin/edged
export EDGED_DATA=/var/lib/edged
cd /

"$CHECKOUT/deploy/encrypt.sh"
mv /root/edged-recovery.key /root/taken-away.key
rm /var/lib/systemd/credential.secret  # as if the disk were in another machine
"$CHECKOUT/deploy/edged-unlocked" check || echo refused
"$CHECKOUT/deploy/encrypt.sh" || echo refused
"$CHECKOUT/deploy/encrypt.sh" /root/taken-away.key
"$CHECKOUT/deploy/edged-unlocked" check
cat /etc/systemd/system/edged-backup.service.d/encryption.conf
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount")
def test_a_site_is_encrypted_with_a_credential_and_recovered_without_it(program, tmp_path):
    """In a mount namespace of its own, so that the machine's folders stay as they are."""
    program("systemd-creds")
    if run(program("unshare"), "--mount", "true").returncode:
        pytest.skip("there are no mount namespaces here")
    variables = os.environ | {"CHECKOUT": str(ROOT), "PYTHON": sys.executable}
    result = run("unshare", "--mount", "bash", "-c", ENCRYPTED_SITE, cwd=tmp_path, env=variables)
    if result.returncode == 77:
        pytest.skip("there is no overlay file system here")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("refused") == result.stderr.count("cannot open") == 2
    assert "sound and encrypted" in result.stdout
    assert "LoadCredentialEncrypted" in result.stdout


def test_the_alerts_fire_when_they_should(program):
    succeeds(program("promtool"), "check", "config", DEPLOY / "prometheus.yml")
    succeeds(program("promtool"), "test", "rules", DEPLOY / "alerts_test.yml")
    names = re.findall(r"- alert: (\w+)", (DEPLOY / "alerts.yml").read_text())
    assert set(re.findall(r"alertname: (\w+)", (DEPLOY / "alerts_test.yml").read_text())) == set(names)


def test_the_metrics_pass_promtool_and_are_documented(program, site):
    with urllib.request.urlopen(f"http://{site.metrics}/metrics") as page:
        metrics = page.read().decode()
    succeeds(program("promtool"), "check", "metrics", input=metrics)
    assert "ada" not in re.findall(r'="(.*?)"', metrics)
    names = set(re.findall(r"^# TYPE (\w+)", metrics, re.MULTILINE))
    assert all(name.startswith("edged_") for name in names)
    documented = set(re.findall(r"`(edged_\w+)", (ROOT / "docs/monitoring.md").read_text()))
    assert {name for name in names if not name.startswith("edged_process_")} == documented - {"edged_process_"}


@pytest.fixture
def prometheus(program, site, free_port, tmp_path, eventually):
    """A function that calls the API of a Prometheus which scrapes the site with the shipped job and rules."""
    job = (DEPLOY / "prometheus.yml").read_text().replace("127.0.0.1:9747", site.metrics).replace("15s", "250ms")
    (tmp_path / "prometheus.yml").write_text(job)
    shutil.copy(DEPLOY / "alerts.yml", tmp_path)
    address = f"127.0.0.1:{free_port()}"
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=series", f"--web.listen-address={address}"]

    def call(path, **parameters):
        try:
            with urllib.request.urlopen(f"http://{address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}") as page:
                return json.load(page)["data"]
        except OSError:
            return None

    with subprocess.Popen([program("prometheus"), *options], cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: (call("query", query="up == 1") or {}).get("result"))
            yield call
        finally:
            server.terminate()


def test_every_query_of_the_dashboard_and_the_alerts_finds_data(prometheus, site, impression, eventually):
    def numbers(query):
        return [series for series in prometheus("query", query=query)["result"] if series["value"][1] != "NaN"]

    site.client.identify(impression(0, 1))
    eventually(lambda: numbers('increase(edged_requests_total{outcome="match"}[1m]) > 0'))

    panels = json.loads((DEPLOY / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    queries = [query.replace("$instance", ".*").replace("$__rate_interval", "1m") for query in queries]
    # An alert that is quiet returns nothing, as one with a misspelt metric would. With `bool` only the second does.
    rules = [rule["query"] for group in prometheus("rules")["groups"] for rule in group["rules"]]
    queries += [re.sub(r" (==|<|>) ", r" \1 bool ", rule) for rule in rules]
    assert rules
    assert [query for query in queries if not numbers(query)] == []


def test_the_c_scanner_identifies_over_curve(program, add_key, impression, tmp_path):
    if not os.environ.get("REQUIRE_PROGRAMS") and not all(
        Path("/usr/include", h).exists() for h in ("zmq.h", "msgpack.h")
    ):
        pytest.skip("libzmq3-dev or libmsgpack-dev is not installed")
    scanner = tmp_path / "scanner"
    library = "-lmsgpack-c" if any(Path("/usr/lib").glob("*/libmsgpack-c.so")) else "-lmsgpackc"
    succeeds(program("cc"), "-Wall", "-Wextra", "-Werror", ROOT / "examples/scanner.c", "-lzmq", library, "-o", scanner)
    key = add_key()

    def scan(data):
        (tmp_path / "print").write_bytes(data)
        result = run(scanner, key, tmp_path / "print")
        return result.returncode, result.stdout

    assert scan(impression(1, 1)) == (0, "bao\n")
    assert scan(impression(3)) == (1, "")
    assert scan(b"not a print") == (2, "")
