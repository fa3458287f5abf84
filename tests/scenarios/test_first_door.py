"""The guide, command by command."""

import re
import shlex
from pathlib import Path

from tests.support.reader import pixels

PAGE = Path(__file__).parents[2] / "docs/first-door.md"


def test_the_guide_opens_a_door(start_daemon, scan, cli, impression, free_port, tmp_path, monkeypatch):
    page = PAGE.read_text().replace("9746", str(free_port())).replace("9748", str(free_port()))
    serve, enrol, add_key, door, suspend, events, console = map(shlex.split, re.findall(r"^    edged (.*)", page, re.M))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGED_DATA", str(start_daemon(*serve[1:]).data))

    assert scan(*enrol[1:]).press(pixels(impression(1)))["outcome"] == "enrolled"
    assert cli(*add_key).code == 0
    assert scan(*door[1:]).press(pixels(impression(1, 1)))["outcome"] == "match"
    assert cli(*suspend).code == 0
    assert scan(*door[1:]).press(pixels(impression(1, 1)))["outcome"] == "denied"
    assert "front-door" in cli(*events).out
    assert "http://127.0.0.1" in cli(*console).out
