from dataclasses import fields
from pathlib import Path

import pytest

from edged.api.errors import BadRequestError
from edged.api.settings import Settings

ROOT = Path(__file__).parents[2]


def test_flags_outrank_variables_which_outrank_the_file(tmp_path, monkeypatch):
    file = tmp_path / "edged.toml"
    file.write_text('workers = 1\nqueue = 1\ndpi = 569\ndata = "beside"')
    monkeypatch.setenv("EDGED_WORKERS", "2")
    monkeypatch.setenv("EDGED_QUEUE", "2")
    monkeypatch.setenv("EDGED_LISTEN", "ipc:///run/a, tcp://*:1")
    settings = Settings.load(file, workers=3, queue=None)
    assert (settings.workers, settings.queue, settings.dpi) == (3, 2, 569)
    assert settings.listen == ("ipc:///run/a", "tcp://*:1")
    assert settings.data == tmp_path / "beside"


def test_a_named_gallery_outranks_a_remote_one_from_the_environment(monkeypatch):
    monkeypatch.setenv("EDGED_CONNECT", "ipc:///run/far")
    assert Settings.load().connect == "ipc:///run/far"
    assert Settings.load(data=Path("near")).connect is None


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("fpri = 0.1", "fpri"),
        ("fpir = nan", "fpir"),
        ("fpir = 1", "fpir"),
        ("workers = 1.5", "workers"),
        ("workers = true", "workers"),
        ("data = 3", "data"),
        ('data = ""', "empty"),
        ('listen = ["localhost:9746"]', "tcp://HOST:PORT"),
        ('listen = ["ipc://@everyone"]', "needs a path"),
        ('metrics = ":9747"', "HOST:PORT"),
        ("data = ", "line 1"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, line, named):
    file = tmp_path / "edged.toml"
    file.write_text(line + "\n")
    with pytest.raises(BadRequestError, match=named):
        Settings.load(file)


def test_the_defaults_open_nothing_to_the_network():
    settings = Settings.load()
    assert settings.listen == ()
    assert settings.metrics.startswith("127.0.0.1:")


def test_the_example_file_states_the_defaults():
    assert Settings.load(ROOT / "deploy/edged.toml") == Settings(data=Path("/var/lib/edged"))


def test_every_setting_is_documented():
    page = (ROOT / "docs/configuration.md").read_text()
    assert [field.name for field in fields(Settings) if f"| `{field.name}` |" not in page] == []
