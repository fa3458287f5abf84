import json
import re
import sys

import numpy as np
import pytest
from PIL import Image

from edged.cli import run
from edged.jobs import open_executor
from edged.jobs.evaluation import figures, rates
from edged.jobs.evaluation.pairs import genuine_and_impostor, score_pairs
from edged.synthetic import Finger

FINGERS = 8
HOSTILE = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def report(tmp_path_factory, impression):
    """Three impressions of each finger; then finger 0 under another name, a blank print and a missing file."""
    pytest.importorskip("matplotlib")
    folder = tmp_path_factory.mktemp("evaluation")
    lines = ["path,subject,pattern"]
    for finger in range(FINGERS):
        for number in range(3):
            (folder / f"{finger}_{number}.png").write_bytes(impression(finger, number))
            lines.append(f"{finger}_{number}.png,{finger},{Finger(finger).pattern}")
    (folder / "twin.png").write_bytes(impression(0, 3))
    Image.new("L", (300, 300), 255).save(folder / "blank.png")
    lines += [f"twin.png,{HOSTILE},", "blank.png,1,", "absent.png,2,"]
    (folder / "manifest.csv").write_text("\n".join(lines))
    assert run(["evaluate", str(folder / "manifest.csv"), "--output", str(folder / "report.html")]) == 0
    return json.loads((folder / "report.json").read_text()), (folder / "report.html").read_text()


def test_a_refused_print_is_a_miss_and_an_unread_file_is_left_out(report):
    results, _ = report
    assert (results["prints"], results["fingers"]) == (3 * FINGERS + 2, FINGERS + 1)
    assert [item["error"]["code"] for item in results["refused"] + results["unread"]] == ["poor_quality", "unreadable"]
    pairs = results["verification"]
    assert pairs["genuine_pairs"] == 3 * FINGERS + 3
    assert pairs["genuine_pairs"] + pairs["impostor_pairs"] == 26 * 25 // 2
    assert pairs["missed_by_default"] == pytest.approx(3 / pairs["genuine_pairs"])
    assert results["quality"]["missed"][0] == pytest.approx(pairs["missed_by_default"])
    assert results["quality"]["missed"][12] == 0


def test_a_finger_under_two_labels_stands_out(report):
    results, _ = report
    assert results["verification"]["false_matches_by_default"] == 3
    for pair in results["worst_pairs"]["impostor"][:3]:
        assert [print_["subject"] for print_ in pair["prints"]] == ["0", HOSTILE]
    assert results["identification"]["strangers_matched"] == 2


def test_searches_and_the_index(report):
    results, _ = report
    searches, index = results["identification"], results["index"]
    assert (searches["gallery"], searches["probes"]) == (FINGERS + 1, 2 * FINGERS + 1)
    usable = 2 * FINGERS / searches["probes"]
    assert searches["found_by_rank"][1] == pytest.approx(usable)
    assert index["ranked"]["hit"][-1] == pytest.approx(usable)
    assert (index["filtered"]["hit"][-1], index["filtered"]["penetration"][-1]) == pytest.approx((usable, 1))
    staged = index["filtered"]["hit_rate"].index(index["by_stage"]["hit_rate"])
    for name in ("hit", "penetration"):
        assert np.all(np.diff(index["by_stage"][name]) <= 0)
        assert index["by_stage"][name][-1] == pytest.approx(index["filtered"][name][staged])


def test_classes_and_timings(report):
    results, _ = report
    confusion = np.array(results["patterns"]["confusion"])
    assert confusion.sum() == 3 * FINGERS and confusion.trace() > confusion.sum() / 2
    assert {"decode", "extract", "scan", "match"} <= results["timings"].keys()


def test_the_page_is_self_contained_and_keeps_names_as_text(report):
    _, page = report
    sources = re.findall(r'(?:src|href)="([^,"]*)', page)
    assert sorted(sources) == ["data:image/jpeg;base64"] * 12 + ["data:image/svg+xml;base64"] * 9
    assert "<script" not in page and "&lt;script&gt;" in page


def test_one_print_still_gets_a_report(cli, tmp_path, impression):
    pytest.importorskip("matplotlib")
    (tmp_path / "ada.png").write_bytes(impression(0))
    result = cli("evaluate", tmp_path, "--output", tmp_path / "report.html")
    assert result.code == 0 and "needs two fingers" in result.out
    assert "was not measured" in (tmp_path / "report.html").read_text()


def test_a_page_without_pictures_holds_no_fingerprint(cli, tmp_path, impression):
    pytest.importorskip("matplotlib")
    for finger, number in np.ndindex(2, 2):
        (tmp_path / f"{finger}_{number}.png").write_bytes(impression(finger, number))
    assert cli("evaluate", tmp_path, "--no-pictures", "--output", tmp_path / "report.html").code == 0
    assert "image/jpeg" not in (tmp_path / "report.html").read_text()


def test_faults_are_found_before_the_work(cli, tmp_path, monkeypatch):
    (tmp_path / "ada.png").write_bytes(b"")
    assert "No print is usable" in cli("evaluate", tmp_path, "--no-html", "-o", tmp_path / "report.html").err
    assert "folder that exists" in cli("evaluate", tmp_path, "--no-html", "-o", tmp_path / "no/report.html").err
    monkeypatch.setitem(sys.modules, "jinja2", None)
    monkeypatch.delitem(sys.modules, "edged.jobs.evaluation.report", raising=False)
    monkeypatch.delattr("edged.jobs.evaluation.report", raising=False)
    assert "[report]" in cli("evaluate", tmp_path).err


def test_a_persons_different_fingers_are_never_mates(cli, tmp_path, impression):
    def evaluated(folder, names):
        for person, hand, number in np.ndindex(2, 2, 2):
            file = tmp_path / folder / f"person{person}/{names[hand]}_{number}.png"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(impression(2 * person + hand, number))
        return cli("evaluate", tmp_path / folder, "--no-html", "-o", tmp_path / "report.html", "--json")

    assert "several fingers" in evaluated("unnamed", "ab").json["error"]["message"]
    pairs = evaluated("named", ("Left-Index", "thumb_R/scan")).json["verification"]
    assert (pairs["genuine_pairs"], pairs["missed_by_default"]) == (4, 0)
    lines = [f"{file},{file.parent.name}" for file in tmp_path.glob("unnamed/*/*")]
    (tmp_path / "manifest.csv").write_text("\n".join(["path,subject", *lines]))
    believed = cli("evaluate", tmp_path / "manifest.csv", "--no-html", "-o", tmp_path / "report.html", "--json")
    assert sorted(believed.json["mixed_subjects"]) == ["person0", "person1"] and "count as misses" in believed.err


def test_strangers_are_sampled_and_mates_never():
    fingers = np.arange(300) // 3
    with open_executor() as jobs:
        genuine, impostor = genuine_and_impostor(score_pairs([None] * 300, fingers, 5000, None, jobs), fingers)
    assert len(genuine) == 300
    assert len(impostor) == pytest.approx(5000, rel=0.05)


def test_the_drawn_curve_keeps_the_best_point_of_each_step():
    curve = figures.corners(rates.Tradeoff.of([3, 10, 11, 12], [0, 1, 2, 4]))
    assert curve == {"threshold": [3, 10], "false_matches": [0.25, 0], "missed": [0, 0.25]}
