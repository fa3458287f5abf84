import io
import subprocess
import sys
import unicodedata
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edged.api.errors import BadRequestError, NotFoundError, TooLargeError, UnreadableError
from edged.api.files import MOST_BYTES
from edged.formats.export.spreadsheet import unescape, write_csv
from edged.formats.sheets import manifest
from edged.formats.sheets.manifest import Row
from edged.formats.sheets.table import Hints


@pytest.fixture
def rows(tmp_path):
    def of(text):
        path = tmp_path / "manifest.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return manifest.rows(path)

    return of


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"print")


@pytest.mark.parametrize(
    "text",
    [
        'path,subject,dpi\na/1.png,007,500\n2.png,"Neil, Zoë",\n',
        "\ufeffPath;SUBJECT;DPI\r\na\\1.png;007;500,0\r\n2.png;Neil, Zoë;\r\n;;\r\n",
        "Staff prints;;\n\nsep=;\nsubject ; notes; File name; dpi\n\n 007 ;x;a/1.png;500 dpi\nNeil, Zoe\u0308;;2.png",
        "path\tsubject\tdpi\ra/1.png\t007\t5.00E+02\rpath\tsubject\tdpi\r2.png\tNeil,\u00a0Zoë\t\t\r",
    ],
)
def test_manifests_as_spreadsheets_save_them(rows, tmp_path, text):
    assert rows(text) == [Row(tmp_path / "a/1.png", "007", 500), Row(tmp_path / "2.png", "Neil, Zoë")]


def test_every_column_reaches_the_print(rows, tmp_path):
    touch(tmp_path, "a.raw")
    (row,) = rows("path,subject,dpi,finger,width,height,mirrored,pattern\na.raw,ada,508,Left Index,5,1,TRUE,whorl")
    assert row.pattern == "W"
    assert row.print() == {"data": b"print", "dpi": 508, "finger": 7, "width": 5, "height": 1, "mirrored": True}


def test_an_upload_is_read_from_no_disk(tmp_path):
    touch(tmp_path, "a.png")
    uploaded = {tmp_path / "a.PNG"}
    (ada,) = manifest.people(tmp_path / "m.csv", b"path,subject\na.png,ada", Hints(), print, uploaded.__contains__)
    (row,) = ada.rows
    assert row.path in uploaded
    assert replace(row, data=b"sent").print() == {"data": b"sent"}


@pytest.mark.parametrize(
    ("names", "subjects", "guessed"),
    [
        (["EMP_1041.png", "EMP _1042 .png", " EMP.png"], {"EMP"}, True),
        (["ada/1.png", "ada /2.png"], {"ada"}, True),
        (["ada/1.png", "ada_2.png"], {"ada"}, True),
        (["sales/ada.png", "sales/bao.png", "lab/李.png", "lab/王.png"], {"sales", "lab"}, True),
        (["staff/ada/1.png", "staff/bao/1.png"], {"staff"}, True),
        (["staff/EMP_1041.png", "staff/EMP_1042.png"], {"staff"}, True),
        (["ada/LeftThumb.png", "ada/right/index_2.png", "ada/ada-R1.png", "ada/leftindex (2).tif"], {"ada"}, False),
        (["sales/1041.png", "sales/1042.png", "lab/17.png", "lab/42.png"], {"sales", "lab"}, True),
        (["sales/1041_left.png", "sales/1042_right.png", "lab/E17/1.png", "lab/E18/1.png"], {"sales", "lab"}, True),
        (["sales/EMP_1.png", "sales/EMP_2.png", "lab/user1.png", "lab/user2.png"], {"sales", "lab"}, True),
        (["sales/1.png", "sales/2.png", "lab/3.png", "lab/4.png"], {"sales", "lab"}, True),
        (["sales/Jo.png", "sales/Wu.png", "lab/AK.png", "lab/BD.png"], {"sales", "lab"}, True),
        (["ada/1.png", "ada/2.png", "bao/2.png", "bao/14.png", "cy/1041.png"], {"ada", "bao", "cy"}, False),
        (["1041/1041_LT.png", "1041/1041_RI.png", "7/user7_a.png", "7/user7_b.png"], {"1041", "7"}, False),
        (["ada/left_1.png", "ada/right_2.png", "bao/left_3.png", "bao/right_4.png"], {"ada", "bao"}, False),
    ],
)
def test_names_that_may_hide_several_people_are_marked(names, subjects, guessed):
    found = manifest.rows_of_paths(map(Path, names))
    assert {(row.subject, row.guessed) for row in found} == {(subject, guessed) for subject in subjects}


def test_a_file_is_found_as_windows_or_macos_would_find_it(rows, tmp_path):
    decomposed = unicodedata.normalize("NFD", "Zoë.png")
    touch(tmp_path, "a.PNG", decomposed)
    assert [row.path.name for row in rows("path,subject\na.png,x\nZoë.png,y")] == ["a.PNG", decomposed]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("a.png,ada\n", "needs a header"),
        ("path,subject\n", "no prints"),
        ("path,subject,Subject\na,b,c\n", "more than one subject"),
        ("Title\npath,subject\n\na.png,\n", "line 4: It has no subject"),
        ("path,subject\na.png,Neil, Ada\n", "line 2: It has more cells"),
        ('path,subject\na.png,"ada\nb.png,bob\n', "stray quotation mark"),
        ("path;subject;dpi\na;b;1,000\n", "dpi is '1,000'"),
        ("path,subject,dpi\na,b,nan\n", "dpi is 'nan'"),
        ("path,subject,finger\na,b,11\n", "finger is '11'"),
        ("path,subject\na,1.23457E+11\n", "format the column as text"),
        ("path,subject\na,N/A\n", "must be a name"),
        ("subject\nada\n", "line 2: It has no path"),
        (b"PK\3\4\xff", "workbook"),
        ("path,subject\na,Zoë\n".encode("cp1252"), "CSV UTF-8"),
        ("path,subject\na,Zoë\n".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_a_bad_manifest_names_its_fault(rows, text, fault):
    with pytest.raises(BadRequestError, match=fault):
        rows(text)


def test_folders(tmp_path):
    clutter = ("Thumbs.db", "._101_1.tif", "ada/.DS_Store", "__MACOSX/ada/x.png", "notes.TXT", "ada/desktop.ini")
    touch(tmp_path, "101_1.TIF", "012_3_2.jpg", "ada_king.png", "ada/left/1.png", "Zoe\u0308/1.bmp", *clutter)
    (tmp_path / "ada/loop").symlink_to(tmp_path)
    assert [(row.subject, row.path.name) for row in manifest.rows(tmp_path)] == [
        ("012_3", "012_3_2.jpg"),
        ("101", "101_1.TIF"),
        ("ada_king", "ada_king.png"),
        ("Zoë", "1.bmp"),
        ("ada", "1.png"),
    ]
    with pytest.raises(NotFoundError):
        manifest.rows(tmp_path / "absent")


def test_a_missing_or_oversized_file_is_that_rows_error(tmp_path):
    with pytest.raises(UnreadableError, match="No such file"):
        Row(tmp_path / "absent", "ada").print()
    with (tmp_path / "large").open("wb") as file:
        file.truncate(MOST_BYTES + 1)
    with pytest.raises(TooLargeError):
        Row(tmp_path / "large", "ada").print()


def test_listing_needs_no_numpy():
    check = "import sys, edged.formats.sheets.manifest; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_written_csv_holds_no_formula():
    file = io.StringIO()
    write_csv(file, ["subject", "score"], [["=1+1", -2.5], [" @SUM(A1)", 3], ["x;=2", None]])
    assert file.getvalue().splitlines() == ['"subject","score"', '"\'=1+1",-2.5', '"\' @SUM(A1)",3', '"x;=2",""']


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("'=+-@ a", min_size=1, max_size=5))
def test_escaping_can_be_undone(text):
    file = io.StringIO()
    write_csv(file, [text], [])
    cell = file.getvalue()[1:-3]
    assert not cell.lstrip().startswith(tuple("=+-@"))
    assert unescape(cell) == text
