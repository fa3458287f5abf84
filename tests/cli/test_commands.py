"""The commands for the operations, with a daemon and without."""

import io
import os
import subprocess
import sys

import pytest
from PIL import Image

from edged.cli.commands import COMMANDS
from edged.cli.output import plain


@pytest.fixture
def files(tmp_path, impression, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, finger, number in (("first", 4, 0), ("second", 4, 1), ("stranger", 5, 0)):
        (tmp_path / f"{name}.png").write_bytes(impression(finger, number))
    Image.new("L", (300, 300), 255).save("blank.png")


@pytest.fixture(params=["in process", "daemon", "remote"])
def where(request, tmp_path):
    if request.param == "in process":
        return ("--data", tmp_path / "gallery")
    if request.param == "daemon":
        return ("--data", request.getfixturevalue("site").data)
    return ("--key", request.getfixturevalue("add_key")("--role", "operator", "--rate", 1000))


def test_a_subject_from_enrolment_to_removal(cli, files, where):
    name = "[bold]Zoë/李"
    assert name in cli("enroll", name, "first.png", "--finger", 2, *where).out
    assert "right index" in cli("show", name, *where).out
    assert name in cli("list", *where).out.splitlines()
    assert cli("info", "--json", *where).json["prints"] == len(cli("list", "--json", *where).json["subjects"])
    assert name in cli("candidates", "second.png", "--hit-rate", 1, *where).out
    assert cli("classify", "second.png", *where).out[0] in "ALRTW"

    found = cli("identify", "second.png", *where)
    assert (found.code, found.out.splitlines()[0]) == (0, f"Match: {name}")
    assert cli("identify", "stranger.png", *where).code == 1
    assert cli("verify", name, "second.png", *where).code == 0
    assert cli("verify", name, "stranger.png", "--json", *where).json["verified"] is False
    assert cli("verify", name, "stranger.png", *where).code == 1
    assert cli("enroll", "twin", "second.png", "--json", *where).json["error"]["subject"] == name

    poor = cli("identify", "second.png", "blank.png", *where)
    assert poor.code == 2
    assert "blank.png" in poor.err

    assert cli("remove", name, "--json", *where).json == {"removed": 1}
    assert cli("identify", "second.png", *where).code == 1
    assert cli("show", name, *where).code == 2


def test_raw_pixels_and_a_scanners_view(cli, add_key, impression, tmp_path):
    image = Image.open(io.BytesIO(impression(2, 1)))
    (tmp_path / "dump").write_bytes(image.tobytes())
    raw = (tmp_path / "dump", "--width", image.width, "--height", image.height, "--key", add_key())
    assert cli("identify", *raw).out == "Match: chidi\n"
    assert cli("verify", "chidi", *raw).out == "Verified: chidi\n"


def test_list_pages(cli, site):
    assert cli("list", "--limit", 2, "--json", "--data", site.data).json == {"subjects": ["ada", "bao"], "next": "bao"}
    assert cli("list", "--after", "bao", "--connect", site.endpoint).out == "chidi\n"


def test_a_mistyped_gallery_is_an_error_and_not_a_miss(cli, files, tmp_path):
    result = cli("identify", "first.png", "--data", "galery")
    assert result.code == 2
    assert "galery" in result.err
    assert not (tmp_path / "galery").exists()


def test_enhance_needs_no_gallery_and_spares_its_input(cli, files, tmp_path, impression):
    assert cli("enhance", "first.png", "--filter", "localized", "--data", "none").code == 0
    assert Image.open("first-enhanced.png").size == Image.open("first.png").size
    assert cli("enhance", "first.png", "-o", "first.png").code == 2
    assert (tmp_path / "first.png").read_bytes() == impression(4)
    assert not (tmp_path / "none").exists()


def test_the_configured_threshold_holds_with_no_daemon(cli, files, monkeypatch):
    cli("enroll", "ada", "first.png", "--data", "gallery")
    monkeypatch.setenv("EDGED_FMR", "1e-7")
    assert cli("verify", "ada", "second.png", "--json", "--data", "gallery").json["threshold"] == pytest.approx(70)


@pytest.mark.parametrize(
    "arguments",
    [
        ("identify", "absent.png"),
        ("identify",),
        ("identfy",),
        ("enroll", "first.png"),
        ("enroll", "first.png", "second.png"),
        ("info", "--connect", "host:1"),
        ("identify", "first.png", "--fpir", "often"),
        ("keys",),
        ("update", "ada"),
        ("update", "ada", "--valid-until", "03/04/2031"),
        ("update", "ada", "--detail", "badge"),
        ("merge", "ada"),
        ("events", "--follow"),
        ("events", "--outcome", "nomatch"),
    ],
)
def test_a_mistake_exits_2_with_a_message(cli, files, arguments):
    result = cli(*arguments)
    assert (result.code, result.out) == (2, "")
    assert result.err
    assert "Traceback" not in result.err
    result = cli(*arguments, "--json")
    assert (result.code, result.json["ok"]) == (2, False)


@pytest.mark.parametrize(
    ("failure", "code"),
    [(EOFError, "internal"), (SystemExit(1), "internal"), (KeyboardInterrupt, "interrupted"), (OSError, "storage")],
)
def test_no_failure_passes_for_no_match(cli, files, monkeypatch, failure, code):
    def fail(*_, **__):
        raise failure

    monkeypatch.setattr("edged.cli.prints.search.reach", fail)
    result = cli("identify", "first.png", "--json")
    assert (result.code, result.json["error"]["code"]) == (2, code)


def test_an_answer_that_cannot_be_delivered_is_an_error(site):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as closed, open("/dev/full", "w") as full:  # noqa: PTH123
        for output, errors in ((closed, subprocess.PIPE), (full, closed)):
            command = [sys.executable, "-m", "edged", "list", "--json", "--data", site.data]
            done = subprocess.run(command, stdout=output, stderr=errors)
            assert (done.returncode, done.stderr or b"") == (2, b"")


def test_help_lists_every_command_and_imports_nothing_heavy():
    script = (
        "import sys, edged.cli; edged.cli.run(['--help']); sys.exit(bool({'numpy', 'pydantic'} & set(sys.modules)))"
    )
    listed = subprocess.check_output([sys.executable, "-c", script], text=True).partition("Commands:\n")[2]
    assert [line.split()[0] for line in listed.splitlines()] == list(COMMANDS)


def test_text_cannot_drive_the_terminal():
    assert plain("a\x1b[2J\u202eb\udcff 李\u200d") == "a\\x1b[2J\\u202eb\\udcff 李\u200d"
