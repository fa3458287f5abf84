"""Each kind of input over the wire and on the command line, and records out again."""

import io

import numpy as np
import pytest
from PIL import Image

from edged import Engine
from edged.api.errors import UnreadableError
from edged.formats import read
from edged.formats.export.minutiae_records import EDITIONS
from edged.formats.sheets import manifest
from tests.support.specimens import grey, iso_image_2011, saved, transaction, type_4, wsq

NAMES = ["../Zoë Ö'Neil/李", "=1+1", "007"]


@pytest.fixture(scope="module")
def gallery(tmp_path_factory, impression):
    data = tmp_path_factory.mktemp("export") / "gallery"
    with Engine(data) as engine:
        for finger, name in enumerate(NAMES):
            engine.enroll(name, [{"data": impression(finger), "finger": 2}])
        engine.enroll("007", [{"data": impression(3), "finger": 7}], mode="add")
    return data


@pytest.mark.parametrize("edition", EDITIONS)
def test_exported_records_enrol_again_and_match_images(cli, gallery, tmp_path, impression, edition):
    exported = cli("export", tmp_path / "out", "--format", edition, "--data", gallery, "--json").json
    assert (exported["subjects"], exported["records"]) == (3, 4)
    assert len(list((tmp_path / "out").iterdir())) == 5
    assert cli("enroll", exported["manifest"], "--data", tmp_path / "copy").code == 0
    with Engine(tmp_path / "copy") as copy:
        matches = [copy.identify([{"data": impression(finger, 1)}])["match"] for finger in range(5)]
    found = [match and (match["subject"], match["finger"]) for match in matches]
    assert found == [*((name, 2) for name in NAMES), ("007", 7), None]


def test_one_record_of_a_subject_is_a_probe(cli, gallery, tmp_path):
    assert cli("export", tmp_path / "out", "007", "--per-subject", "--data", gallery).code == 0
    (row,) = manifest.rows(tmp_path / "out/manifest.csv")
    assert [capture.finger for capture in read(row.path.read_bytes())] == [2, 7]
    assert cli("identify", row.path, "--data", gallery, "--json").json["match"]["subject"] == "007"


def test_exports_say_how_each_print_was_taken(cli, data, tmp_path):
    with Engine(data) as engine:
        engine.enroll("ada", [{"data": transaction(type_4(1, grey(0)))}, {"data": saved(grey(1), "PNG"), "finger": 2}])
    for number, (options, second) in enumerate([((), 29), (("--impression", "live-rolled"), 1)]):
        cli("export", tmp_path / str(number), "--format", "iso2011", "--per-subject", *options, "--data", data)
        (row,) = manifest.rows(tmp_path / f"{number}/manifest.csv")
        assert [capture.impression for capture in read(row.path.read_bytes())] == [3, second]


def test_export_refuses_before_it_writes(cli, gallery, tmp_path):
    assert "not_found" in cli("export", tmp_path / "out", "007", "nobody", "--data", gallery).err
    assert not (tmp_path / "out").exists()
    (tmp_path / "keep").touch()
    assert "not empty" in cli("export", tmp_path, "--data", gallery).err


def test_a_daemon_takes_a_card_and_every_form_and_outlives_a_decoder(daemon, cli, tmp_path, impression):
    pytest.importorskip("wsq")
    blank = np.full((300, 300), 255, np.uint8)
    card = transaction(type_4(1, grey(0), wsq(grey(0))), type_4(2, grey(1)), type_4(3, blank), type_4(13, blank))
    enrolled = daemon.client.enroll("Zoe\u0308", [{"data": card}])
    assert [print_["finger"] for print_ in enrolled["prints"]] == [1, 2]
    assert [name.split(":")[0] for name in enrolled["skipped"]] == ["right four-finger slap", "right middle finger"]

    crashing = bytearray(wsq(grey()))
    crashing[crashing.index(b"\xff\xa4") + 4] = 0
    with pytest.raises(UnreadableError):
        daemon.client.identify([{"data": bytes(crashing)}])

    probe = np.asarray(Image.open(io.BytesIO(impression(1, 1))))
    four_bits = (probe[:, ::2] & 0xF0 | probe[:, 1::2] >> 4).tobytes()
    for form in (
        {"data": wsq(probe)},
        {"data": saved(255 - np.rot90(probe), "JPEG2000")},
        {"data": saved(probe[:, ::-1], "BMP"), "mirrored": True},
        {"data": four_bits, "width": 336, "height": 400},
        {"data": iso_image_2011([(2, probe, None)])},
    ):
        assert daemon.client.identify([form])["match"]["subject"] == "Zoë"

    (tmp_path / "probe.raw").write_bytes(four_bits)
    assert cli("identify", tmp_path / "probe.raw", "--width", 336, "--height", 400, "--data", daemon.data).code == 0
    assert cli("export", tmp_path / "out", "--data", daemon.data, "--json").json["records"] == 2
