"""Bulk enrolment of enough files for worker processes, through the real command."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from edged.jobs.bulk import FORKED_FROM


@pytest.fixture
def command(tmp_path, impression):
    """Six people, somebody with the first one's finger, and files that are no images."""
    folder = tmp_path / "prints"
    folder.mkdir()
    for number in range(FORKED_FROM):
        data = impression(number % 6, number // 6) if number < 7 else b"no print"
        (folder / f"person-{number:03}.png").write_bytes(data)
    return [sys.executable, "-m", "edged", "enroll", folder, "--data", tmp_path / "gallery", "--json"]


def test_workers_give_each_file_its_own_result(command):
    result = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    refused = {each["subject"]: each["error"]["code"] for each in result["refused"]}
    assert result["enrolled"] == 6
    assert refused.pop("person-006") == "duplicate"
    assert refused == {f"person-{number:03}": "unreadable" for number in range(7, FORKED_FROM)}


JOB = """
import os, sys, time
from edged.jobs.forked import ForkedExecutor
def work(_):
    print(os.getpid(), flush=True)
    time.sleep(600)
with ForkedExecutor() as jobs:
    list(jobs.map(work, [0]))
"""


def running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("victim", ["command", "worker"])
def test_neither_side_waits_for_one_that_was_killed(victim, eventually):
    with subprocess.Popen([sys.executable, "-c", JOB], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        worker = int(job.stdout.readline())
        assert worker != job.pid
        os.kill(job.pid if victim == "command" else worker, signal.SIGKILL)
        assert (b"A worker process died" in job.communicate(timeout=60)[1]) == (victim == "worker")
    eventually(lambda: not running(worker))
