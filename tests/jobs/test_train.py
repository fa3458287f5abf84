"""`edged train`, through the command line."""

import pytest
from PIL import Image

from edged import Engine
from edged.index.cascade import Cascade
from edged.pattern import Classifier
from edged.pattern.archive import shipped
from edged.synthetic import Finger

SHIPPED = {"classifier": shipped("pattern"), "cascade": shipped("cascade")}


@pytest.fixture(scope="module")
def prints(tmp_path_factory):
    """24 fingers twice each. swapped.csv calls left loops right, which the shipped classifier must get wrong."""
    folder = tmp_path_factory.mktemp("prints")
    rows = []
    for seed in range(24):
        finger = Finger(seed, "LRW"[seed % 3])
        for number in range(2):
            Image.fromarray(finger.impression(number)).save(folder / f"{seed}_{number}.png", compress_level=1)
            rows.append((f"{seed}_{number}.png", seed, "RLW"[seed % 3]))
    (folder / "swapped.csv").write_text("path,subject,pattern\n" + "".join("{},{},{}\n".format(*row) for row in rows))
    (folder / "few.csv").write_text(
        "path,subject\nmissing.png,9\n" + "".join("{},{}\n".format(*row) for row in rows[:8])
    )
    return folder


def test_a_served_gallery_switches_to_the_new_models_and_back(cli, daemon, prints):
    client = daemon.client
    before = client.enroll("ada", prints / "0_0.png")["prints"][0]["pattern"]
    arguments = ("--grid", "unequal", "--features", "histograms", "--windows", "widest", "--stages", 7, "--force")
    report = cli("train", prints / "swapped.csv", "--data", daemon.data, *arguments, "--json").json
    assert report["pnn"]["after"]["error"] < 0.3 < report["pnn"]["before"]["error"]
    assert (report["pnn"]["training_prints"], report["pnn"]["held_out_prints"]) == (34, 14)
    fitted = client.call("fitted")
    assert Classifier.from_bytes(fitted["classifier"]).reader == "unequal"
    assert Cascade.from_bytes(fitted["cascade"]).lines.shape == (100, 7)
    assert (before, client.get("ada")["prints"][0]["pattern"]) == ("L", "R")
    assert client.identify(prints / "0_1.png")["match"]["subject"] == "ada"

    assert cli("train", "--reset", "--data", daemon.data).code == 0
    assert client.call("fitted") == SHIPPED
    assert client.get("ada")["prints"][0]["pattern"] == "L"


def test_a_worse_cascade_is_not_installed(cli, prints, tmp_path):
    result = cli("train", prints, "--data", tmp_path / "gallery", "--features", "triplets", "--lines", "pca")
    assert result.code == 0
    assert "Kept the old cascade" in result.out
    assert "The PNN needs" in result.err
    assert not (tmp_path / "gallery").exists()


def test_few_fingers_adjust_the_shipped_models(cli, prints, tmp_path):
    data = tmp_path / "gallery"
    dry = cli("train", prints / "swapped.csv", "--data", data, "--force", "--dry-run", "--json").json
    assert not dry["pnn"]["installed"]
    assert not data.exists()
    wet = cli("train", prints / "swapped.csv", "--data", data, "--force", "--json").json
    assert wet["cascade"] == dry["cascade"] | {"installed": True}
    with Engine(data) as engine:
        fitted = engine.call("fitted")
    cascade, classifier = Cascade.from_bytes(fitted["cascade"]), Classifier.from_bytes(fitted["classifier"])
    assert (cascade.lines == Cascade.default().lines).all()
    assert len(cascade.reaches) == 17
    assert len(classifier.pnn.labels) == len(Classifier.default().pnn.labels) + 2 * 34


def test_too_few_prints_are_refused_with_what_is_needed(cli, prints, tmp_path):
    result = cli("train", prints / "few.csv", "--data", tmp_path)
    assert result.code == 2
    assert "needs 20 fingers with two clear images or more each. Found 4." in result.err
    assert "missing.png" in result.err
    assert "`pattern` column" in cli("train", prints, "--data", tmp_path, "--fit", "both").err
    assert cli("train", "--data", tmp_path).code == 2
