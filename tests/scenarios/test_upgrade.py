"""What 0.1.0's manual shows still works. That release is taken from the repository's history."""

import doctest
import io
import json
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from edged.api.settings import Settings

RELEASE = "4ff2c63"


@pytest.fixture(scope="module")
def release(tmp_path_factory, program):
    archive = subprocess.run([program("git"), "archive", RELEASE], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip("this copy lacks the history of 0.1.0")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def run_released(release, *arguments):
    environment = os.environ | {"PYTHONPATH": str(release)}
    command = [sys.executable, "-m", "edged", *map(str, arguments), "--json"]
    return subprocess.run(command, cwd=release, env=environment, capture_output=True, text=True)


def test_its_python_examples_run(release, site, impression, tmp_path):
    page = (
        (release / "docs/protocol.md").read_text().replace("'digest': ...}]}", "'digest': ...}]...}")
    )  # replies gain fields
    given = {"endpoint": site.endpoint, "first": impression(4), "second": impression(4, 1), "folder": tmp_path}
    examples = doctest.DocTestParser().get_doctest(page, given, "protocol.md", None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert (failed, attempted > 10) == (0, True)


def test_its_documented_names_import():
    from edged import Client, EdgedError, Engine
    from edged.jobs import open_executor
    from edged.pattern.watson import Pipeline

    assert all(map(callable, (Client, EdgedError, Engine, open_executor, Pipeline)))


def test_its_settings_file_is_read_the_same(release):
    settings = Settings.load(release / "deploy/edged.toml")
    assert settings.data == Path("/var/lib/edged")
    assert (settings.http, settings.follow, settings.gallery_key) == (None, None, None)


def test_its_commands_and_their_options_all_exist(release, cli):
    script = """
import json, typer.main
from edged.cli import app
def walk(command, words):
    yield words, [option for each in command.params for option in each.opts if option.startswith("-")]
    for name, inner in getattr(command, "commands", {}).items():
        yield from walk(inner, [*words, name])
print(json.dumps(list(walk(typer.main.get_command(app), []))))
"""
    environment = os.environ | {"PYTHONPATH": str(release)}
    commands = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=release, env=environment))
    assert len(commands) > 20
    for words, options in commands:
        offered = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", cli(*words, "--help").out))
        assert set(options) <= offered, words


def test_its_keys_client_and_commands_work_with_this_daemon(release, site, impression, tmp_path):
    key, probe = tmp_path / "old.key", tmp_path / "probe.png"
    probe.write_bytes(impression(1, 1))
    run_released(release, "keys", "add", "released", "--data", site.data, "--endpoint", site.tcp, "-o", key)
    identified = run_released(release, "identify", probe, "--key", key)
    assert json.loads(identified.stdout)["match"] == {"subject": "bao", "finger": 0}
    assert run_released(release, "verify", "ada", probe, "--data", site.data).returncode == 1
    assert json.loads(run_released(release, "list", "--data", site.data).stdout)["subjects"] == ["ada", "bao", "chidi"]


def test_its_c_client_is_the_one_that_is_tested(release):
    """tests/scenarios/test_deployment.py compiles it, and runs it against this daemon."""
    assert (release / "examples/scanner.c").read_text() == (
        Path(__file__).parents[2] / "examples/scanner.c"
    ).read_text()
