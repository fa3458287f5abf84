import numpy as np
import pytest
from PIL import Image

from edged.extraction.extractor import extract
from edged.extraction.model import Model
from edged.formats.export.minutiae_records import write
from edged.jobs.evaluation.pictures import BIFURCATION, ENDING, redrawn
from edged.synthetic import Finger


@pytest.fixture
def files(tmp_path, impression, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, finger, number in (("ada", 0, 0), ("again", 0, 1), ("bob", 1, 0)):
        (tmp_path / f"{name}.png").write_bytes(impression(finger, number))
    return tmp_path


def test_the_stages_of_one_print(cli, files):
    facts = cli("inspect", "ada.png", "--json").json
    assert facts["minutiae"] > 20 and facts["pattern"] in "ALRTW"
    picture = np.asarray(Image.open(facts["output"]))
    assert all((picture == colour).all(axis=2).sum() > 100 for colour in (ENDING, BIFURCATION))


def test_mates_pair_more_minutiae_than_strangers(cli, files):
    mates, strangers = (cli("inspect", "ada.png", other, "--json").json for other in ("again.png", "bob.png"))
    assert mates["match"] and not strangers["match"]
    assert mates["paired"] > strangers["paired"] + 8
    assert Image.open(mates["output"]).width > 500


def test_a_minutiae_record_is_drawn_alone_and_beside_an_image(cli, files):
    (files / "ada.iso").write_bytes(write([(0, extract(Finger(0).impression(0), Model.default()), 0)], "iso2005"))
    assert cli("inspect", "ada.iso", "--json").json["pattern"] is None
    assert cli("inspect", "ada.iso", "again.png", "--json").json["match"]


def test_a_refused_print_is_drawn_and_then_refused(cli, files):
    Image.new("L", (300, 300), 255).save("blank.png")
    result = cli("inspect", "blank.png")
    assert result.code == 2 and "poor_quality" in result.err
    assert (files / "blank-inspected.png").exists()
    assert "blank.png: " in cli("inspect", "ada.png", "blank.png").err


def test_a_print_is_never_overwritten(cli, files, impression):
    assert cli("inspect", "ada.png", "bob.png", "-o", "bob.png").code == 2
    assert (files / "bob.png").read_bytes() == impression(1)


def test_each_file_has_its_own_settings(cli, files):
    Image.fromarray(Finger(0).impression(1)[:, ::-1].repeat(3, 0).repeat(3, 1)).save("odd.png")
    assert cli("inspect", "ada.png", "odd.png", "--other-dpi", 1500, "--other-mirrored", "--json").json["match"]
    assert cli("inspect", "ada.png", "again.png", "--mirrored", "--other-mirrored", "--json").json["match"]
    for option in (("--dpi", 1500), ("--mirrored",)):
        assert "could mean either" in cli("inspect", "ada.png", "odd.png", *option).err


def test_the_suffix_chooses_the_format(cli, files):
    assert cli("inspect", "ada.png", "-o", "x.PDF").code == 0
    assert (files / "x.PDF").read_bytes().startswith(b"%PDF")
    assert cli("inspect", "ada.png", "-o", "x.docx").code == cli("inspect", "ada.png", "-o", "no/x.png").code == 2


def test_the_papers_pipeline_is_drawn_with_or_without_its_segmenter(cli, files):
    drawn = cli("inspect", "ada.png", "--watson", "--json").json
    assert len(drawn["stages"]) == 9
    last = np.asarray(Image.open(drawn["output"]), int)[-480:, -512:]
    assert np.mean(last[..., 2] - last[..., 0] > 60) > 0.01
    Image.open("ada.png").crop((100, 100, 228, 228)).save("small.png")
    assert "found no print" in cli("inspect", "small.png", "--watson").out


def test_each_finger_of_a_slap_is_drawn(cli, files):
    Image.fromarray(np.hstack([Finger(finger).impression(0) for finger in (0, 1)])).save("thumbs.png")
    assert [each["finger"] for each in cli("inspect", "thumbs.png", "--finger", 15, "--json").json["fingers"]] == [1, 6]


def test_ridges_redrawn_from_a_field_lie_on_the_real_ones():
    image = Finger(0).impression(0)
    middle = np.s_[120:280, 100:240]
    drawn = redrawn(extract(image, Model.default()).field)
    assert np.corrcoef(drawn[middle].ravel(), image[middle].ravel())[0, 1] > 0.7
