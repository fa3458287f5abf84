"""The jobs over TLS on a real Dask scheduler with two workers, one of which is killed in the middle of each."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from edged import Engine
from edged.api.errors import BadRequestError
from edged.jobs import open_executor

dask = pytest.importorskip("dask")
yaml = pytest.importorskip("yaml")
distributed = pytest.importorskip("distributed")

FINGERS = 12
TWIN = "twin of 3"

# Loaded by each worker. Whichever takes the file "doom" dies as it starts a task; each "spare" file lets one task by.
TRAP = """
import os, signal
from pathlib import Path
from distributed import WorkerPlugin

def took(name):
    try:
        Path({folder!r}, name).unlink()
    except FileNotFoundError:
        return False
    return True

class Trap(WorkerPlugin):
    def transition(self, key, start, finish, **details):
        if finish == "executing" and "run" in key and not took("spare") and took("doom"):
            os.kill(os.getpid(), signal.SIGKILL)

async def dask_setup(worker):
    await worker.plugin_add(Trap())
"""


@dataclass
class Cluster:
    address: str
    folder: Path
    client: object

    def run_with_a_death(self, cli, *arguments, after_a_task=True):
        self.client.wait_for_workers(2, 60)
        before = set(self.client.run(os.getpid).values())
        if after_a_task:
            (self.folder / "spare").touch()
        (self.folder / "doom").touch()
        result = cli(*arguments, "--scheduler", self.address, "--json")
        assert len(before - set(self.client.run(os.getpid).values())) == 1
        return result


def documented_tls(folder, openssl):
    """Writes the settings that docs/cluster.md shows, with a new certificate that is its own authority."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", folder / "key.pem"]
    request = ["req", "-x509", "-subj", "/CN=dask", "-out", folder / "cert.pem"]
    subprocess.run([openssl, *request, *key], check=True, capture_output=True)
    (folder / "ca.pem").symlink_to("cert.pem")
    page = (Path(__file__).parents[2] / "docs/cluster.md").read_text()
    settings = page.split("```yaml")[1].split("```")[0].replace("/etc/dask", str(folder))
    (folder / "tls.yaml").write_text(settings)
    return yaml.safe_load(settings)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, free_port, program):
    folder = tmp_path_factory.mktemp("dask")
    settings = dask.config.merge(dask.config.config, documented_tls(folder, program("openssl")))
    (folder / "trap.py").write_text(TRAP.format(folder=str(folder)))
    port = free_port()
    address = f"tls://127.0.0.1:{port}"
    loopback = ["--protocol", "tls", "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", address, "--nthreads", "1", "--local-directory", folder, "--preload", folder / "trap.py"]
    with (folder / "log").open("w") as log:
        processes = [
            subprocess.Popen(
                [sys.executable, "-m", "dask", *command, *loopback],
                env=os.environ | {"DASK_CONFIG": str(folder)},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            for command in (["scheduler", "--port", str(port)], worker, worker)
        ]
    try:
        with (
            dask.config.set(distributed=settings["distributed"]),
            distributed.Client(address, timeout=60, set_as_default=False) as client,
        ):
            yield Cluster(address, folder, client)
    finally:
        for process in processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.fixture(scope="module")
def prints(tmp_path_factory, impression):
    """Three impressions of each finger, one finger under a second name, and a broken file."""
    folder = tmp_path_factory.mktemp("prints")
    for finger in range(FINGERS):
        for number in range(3):
            (folder / f"{finger}_{number}.png").write_bytes(impression(finger, number))
    (folder / f"{TWIN}.png").write_bytes(impression(3, 3))
    (folder / "broken.png").write_bytes(impression(0)[:500])
    return folder


def contents(data):
    with Engine(data) as gallery:
        return {subject: gallery.get(subject)["prints"] for subject in gallery.subjects()}


def close_to(value):
    """Each process plans its own transforms, and plans differ in their last bits."""
    if isinstance(value, dict):
        return {key: close_to(item) for key, item in value.items()}
    if isinstance(value, list):
        return [close_to(item) for item in value]
    return pytest.approx(value, rel=0.05) if isinstance(value, float) else value


def test_enroll_and_dedupe(cluster, prints, cli, tmp_path):
    local, remote = tmp_path / "local", tmp_path / "remote"
    expected = cli("enroll", prints, "--allow-duplicate", "--data", local, "--json").json
    assert (expected["enrolled"], len(expected["refused"])) == (3 * FINGERS + 1, 1)
    assert cluster.run_with_a_death(cli, "enroll", prints, "--allow-duplicate", "--data", remote).json == expected
    assert contents(remote) == contents(local)

    dedupe = ("dedupe", "--data", local, "--resume", tmp_path / "progress")
    expected = cli(*dedupe, "--json").json
    assert [(pair["subject"], pair["other_subject"]) for pair in expected["pairs"]] == [("3", TWIN)]
    assert cluster.run_with_a_death(cli, *dedupe, after_a_task=False).json == expected


def test_evaluate(cluster, prints, cli, tmp_path):
    evaluate = ("evaluate", prints, "--no-html", "--output", tmp_path / "report.html")
    expected = cli(*evaluate, "--json").json
    assert expected["verification"]["genuine_pairs"] == 3 * FINGERS
    result = cluster.run_with_a_death(cli, *evaluate).json
    assert result == json.loads((tmp_path / "report.json").read_text())
    assert result.pop("timings").keys() == expected.pop("timings").keys()
    assert result == close_to(expected)


def test_an_error_on_a_worker_reaches_the_caller(cluster):
    with open_executor(cluster.address) as jobs:
        assert list(jobs.map(pow, range(50), 2, batch=7)) == [number**2 for number in range(50)]
        with pytest.raises(ZeroDivisionError):
            list(jobs.map(divmod, [1], 0))


def test_a_worker_on_another_python_is_named(cluster):
    def claim(version):
        from distributed import versions

        host = versions.get_system_info() | {"python": version}
        versions.get_system_info = lambda: host

    worker = next(iter(cluster.client.nthreads()))
    cluster.client.run(claim, "3.99.0.final.0", workers=[worker])
    try:
        with pytest.raises(BadRequestError, match=f"worker at {worker} has Python 3.99, but"):
            open_executor(cluster.address)
    finally:
        cluster.client.run(claim, ".".join(map(str, sys.version_info)), workers=[worker])


def test_a_cluster_that_lacks_the_code_is_told_to_install_it(cluster, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def same(item):\n    return item\n")
    monkeypatch.syspath_prepend(tmp_path)
    with open_executor(cluster.address) as jobs, pytest.raises(BadRequestError, match=r"Install this edged.*only_here"):
        list(jobs.map(__import__("only_here").same, [1]))


def test_an_absent_scheduler_is_a_clear_error(cluster, free_port):
    with dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}), pytest.raises(BadRequestError, match="reach"):
        open_executor(f"tls://127.0.0.1:{free_port()}")
