import subprocess
import sys
from pathlib import Path

from edged import Engine
from edged.gallery.maintenance.checking import check


def test_a_filled_gallery_is_sound_and_its_prints_are_strangers(data, tmp_path, impression, cli):
    prints = tmp_path / "sets/synthetic"
    prints.mkdir(parents=True)
    for finger in range(1, 15):
        (prints / f"{finger}.png").write_bytes(impression(finger))
    rows = "".join(f"{finger}.png,{finger},500\n" for finger in range(1, 15))
    (prints / "manifest.csv").write_text("path,subject,dpi\n" + rows)
    with Engine(data) as engine:
        engine.enroll("zed", impression(20))
    command = [sys.executable, "-m", "tools.fill", "--data", data, "--prints", "300", "--from", prints.parent]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    report = check(data)
    assert (report.subjects, report.problems) == (300, [])
    assert cli("dedupe", "--data", data, "--resume", tmp_path / "progress", "--json").json["pairs"] == []
    with Engine(data) as engine:
        assert engine.identify(impression(20, 1))["match"]["subject"] == "zed"
        assert engine.identify(impression(21))["match"] is None
