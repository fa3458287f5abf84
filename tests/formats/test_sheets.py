"""From a staff sheet's bytes to its people."""

import csv
import io
import time
import zipfile
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edged.api.errors import BadRequestError, EdgedError, TooLargeError
from edged.formats.sheets import manifest
from edged.formats.sheets.dates import moment
from edged.formats.sheets.table import Hints
from tests.support.workbooks import ods, xls, xlsx


def read(content, *columns, worksheet=None, notices=None):
    content = content.encode() if isinstance(content, str) else content
    notice = ([] if notices is None else notices).append
    return manifest.people(Path("staff"), content, Hints(columns, worksheet), notice, lambda _: True)


def records(*arguments, **options):
    """Each person's record, or the numbers of their bad lines."""
    return {each.subject: list(each.faults) or each.record for each in read(*arguments, **options)}


def test_a_subjects_lines_together_give_their_record():
    notices = []
    found = records(
        "File,Subject,Groups,Valid from,Valid until,Suspended,Detail: Badge,details,Shoe size\n"
        'a,ada,"lab; office,",2027-01-05 09:00Z,3/4/2027 17:00Z,No,007,floor=2; desk = 9,\n'
        "b,\u200bada ,,,,,,,38\n"
        "c,bao,,25/4/2027 0:00Z,never,yes,,,\n"
        ",cy,,,,,,,\n",
        notices=notices,
    )
    assert found == {
        "ada": {
            "groups": ["lab", "office"],
            "valid_from": "2027-01-05T09:00:00+00:00",
            "valid_until": "2027-04-03T17:00:00+00:00",
            "suspended": False,
            "details": {"Badge": "007", "floor": "2", "desk": "9"},
        },
        "bao": {"valid_from": "2027-04-25T00:00:00+00:00", "valid_until": None, "suspended": True},
        "cy": {},
    }
    assert ["Shoe size" in notice for notice in notices] == [True]


@pytest.mark.parametrize("workbook", [xlsx, ods, xls])
def test_a_workbook_reads_as_its_text_would(workbook):
    rows = [
        ["Staff list"],
        ["Staff no.", "Name", "Card"],
        ["0007", "Zoë", "0012345678"],
        [1041, "Bao", 123456789012345],
    ]
    assert records(workbook(rows), "subject=staff no") == {
        "0007": {"cards": ["0012345678"], "details": {"Name": "Zoë"}},
        "1041": {"cards": ["123456789012345"], "details": {"Name": "Bao"}},
    }


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_heading_may_be_wrapped_over_lines(newline):
    sheet = f'Staff{newline}"Valid\nuntil",subject,"Card\nnumber"{newline}2020-01-01,ada,7{newline}soon,bao,{newline}'
    assert records(sheet) == {"ada": {"cards": ["7"], "valid_until": moment("2020-01-01", end=True)}, "bao": [6]}
    for header in ('subject,"Date of\nexpiry"', '"Passport\nexpiry",subject'):
        with pytest.raises(BadRequestError, match="looks like valid_until"):
            read(f"{header}{newline}2020-01-01,2020-01-01{newline}")


def test_a_workbooks_dates_errors_and_merged_cells():
    rows = [
        ["subject", "groups", "valid until", "suspended", "card"],
        ["ada", "lab", datetime(2031, 3, 4), False],
        ["bao", None, datetime(2031, 3, 4, 17, 30), True],
        ["cy", "lab", "#N/A"],
        ["dee", "lab", None, None, 12345678901234567],
    ]
    assert records(xlsx(rows, lambda sheet: sheet.merge_cells("B2:B3"))) == {
        "ada": {"groups": ["lab"], "valid_until": moment("2031-03-04", end=True), "suspended": False},
        "bao": {"groups": ["lab"], "valid_until": moment("2031-03-04 17:30"), "suspended": True},
        "cy": [4],
        "dee": [5],
    }


def test_a_header_of_two_rows_is_not_half_read():
    rows = [["subject", "Contract"], [None, "From", "To"], ["ada", date(2019, 1, 1), date(2020, 1, 1)]]
    with pytest.raises(BadRequestError, match="second header on line 2"):
        read(xlsx(rows, lambda sheet: sheet.merge_cells("A1:A2")))


@pytest.mark.parametrize("end", ["", ","])
def test_an_unquoted_comma_is_noticed_though_the_last_cell_is_empty(end):
    sheet = f"subject,name,job,expires,note\nada,King, Ada,,2020-01-01,{end}\nbao,Li,,,{end}\n"
    assert records(sheet) == {"ada": [2], "bao": {}}
    assert "804571" not in repr(read(f"subject,name,PIN,card\nada,King, Ada,804571,{end}\n"))


def test_of_two_worksheets_with_people_neither_is_guessed():
    book, notices = xlsx([["Notes"]], Staff=[["subject"], ["ada"]], Leavers=[["subject"], ["bao"]]), []
    with pytest.raises(BadRequestError, match="'Staff', 'Leavers'"):
        read(book)
    assert records(book, worksheet="Staff") == {"ada": {}}
    read(xlsx([["subject"], ["ada"]], Notes=[["ask HR"]]), notices=notices)
    assert notices == ['Worksheets not read: "Notes".']


def _bomb():
    file = io.BytesIO(xlsx([["subject"], ["ada"]]))
    archive = zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("xl/worksheets/sheet2.xml", "w") as part:
        for _ in range(257):
            part.write(bytes(2**20))
    return file.getvalue()


def _with(place, value=1, number_format="General"):
    def change(sheet):
        sheet[place], sheet[place].number_format = value, number_format

    return xlsx([["subject", "valid until"], ["ada"]], change)


FAR_ROW = (
    '<table:table-row table:number-rows-repeated="1000000"><table:table-cell table:number-columns-repeated="16000" '
    'office:value-type="float" office:value="1"/></table:table-row>'
)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (_bomb, "unpacks to over 256 MiB"),
        (lambda: _with("XFD1048576"), "far from the others"),
        (lambda: _with("E1048576"), "over 2,000,000 cells"),
        (lambda: _with("XFD1"), "over 1,000 columns"),
        (lambda: "subject" + "," * 1000, "over 1,000 columns"),
        (lambda: ods([["subject"]], FAR_ROW), "far from the others"),
        (lambda: _with("CA1000000"), "far from the others"),
        (lambda: _with("B2", "=TODAY()"), "never calculated"),
        (lambda: _with("A2", 42, "0000"), "leading zeros"),
        (lambda: _with("A2", 42, '"EMP"0000'), "leading zeros"),
        (lambda: xlsx([["subject"]])[:300], "damaged"),
    ],
)
def test_a_sheet_that_cannot_be_read_safely_is_refused_quickly(make, cause):
    content, start = make(), time.monotonic()
    with pytest.raises(EdgedError, match=cause):
        read(content)
    assert time.monotonic() - start < 15


def test_no_more_of_a_file_is_read_than_a_sheet_may_have():
    with pytest.raises(TooLargeError):
        manifest.content_of(Path("/dev/zero"))


def test_the_exports_of_biostar_and_zkteco():
    biostar = (
        "user_id,name,department,user_group,start_datetime,expiry_datetime,csn\n"
        "1,Ada,Sales,All Users,2001-01-01 00:00:00.000,2030-12-31 23:59:00.000,0099\n"
    )
    assert records(biostar)["1"] == {
        "groups": ["All Users"],
        "cards": ["0099"],
        "valid_from": moment("2001-01-01"),
        "valid_until": moment("2030-12-31 23:59"),
        "details": {"name": "Ada"},
    }
    zkteco = "Personnel\nPersonnel ID,First Name,Department Name,Position,Card Number\n007,Ada,Lab,Welder,0\n"
    assert records(zkteco) == {"007": {"groups": ["Lab"], "cards": [], "details": {"First Name": "Ada"}}}


@pytest.mark.parametrize(
    ("heading", "cell", "field"),
    [
        ("Contract end", "2020-01-01", "valid_until"),
        ("valid_untill", "2020-01-01", "valid_until"),
        ("Gültig bis", "1.1.2020", "valid_until"),
        ("Kontrakt", f"{date.today().year + 2}-01-01", "valid_until"),
        ("Resign Date", "2020-01-01", "valid_until"),
        ("Off-boarding", "2020-01-01", "valid_until"),
        ("Final day", "2020-01-01", "valid_until"),
        ("Access Group", "lab", "groups"),
        ("Department", "lab", "groups"),
        ("Status", "1", "active"),
        ("Stand", "Terminated", "active"),
        ("IsBlocked", "1", "suspended"),
        ("RFID tag", "0099", "cards"),
        ("Card 2", "0099", "cards"),
    ],
)
def test_a_column_that_may_limit_access_is_never_dropped(heading, cell, field):
    sheet = f"subject,{heading}\nada,{cell}\n"
    with pytest.raises(BadRequestError, match=f'--column "{field}={heading}"'):
        read(sheet)
    assert list(records(sheet, f"{field}={heading}")["ada"]) == ["suspended" if field == "active" else field]
    assert records(sheet, f"ignore={heading}") == {"ada": {}}


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ("groups", "FIELD=HEADING"),
        ("shoe=Active", "The fields are"),
        ("groups=Absent", 'no column "Absent"'),
        ("suspended=Active", "the opposite"),
        ("detail=PIN", "never read"),
        ("detail: pin=Active", "never read"),
    ],
)
def test_a_bad_choice_of_column_names_its_cause(column, cause):
    with pytest.raises(BadRequestError, match=cause):
        read("subject,Active,PIN\nada,yes,1234\n", column)


@pytest.mark.parametrize(
    "heading", ["PIN", "pin_code", "Password", "detail: PIN", "detail: P.I.N.", "Door code", "UserPIN", "Kennwort"]
)
def test_a_pin_is_neither_kept_nor_shown(heading):
    notices = []
    sheet = f"{heading},subject,valid until,details\n804571,ada,,\n804571,x,bao,,1\n,804571\n1,cy,,pin=804571\n"
    people = read(sheet, notices=notices)
    assert [bool(each.faults) for each in people] == [False, True, True, True]
    assert notices == [f'PINs and passwords are never read from a sheet: "{heading}".']
    assert "804571" not in repr((people, read(sheet, f"ignore={heading}")))


@pytest.mark.parametrize(
    ("cell", "subject"),
    [('="0042"', "0042"), ("'0042", "0042"), ("'E-42", "E-42"), ("'=1", "=1")]
    + [(text, text) for text in ("0042", "1e5", "TRUE", "'t Hart", "'80s Club", "O'Neil", "Null", "=A1")],
)
def test_text_is_unwrapped_and_otherwise_stays(cell, subject):
    assert list(records(f"subject\n{cell}")) == [subject]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("bao,31/12/2568,,", "Buddhist era"),
        ("bao,03/04/2027,,", "could be 4 March"),
        ("bao,,perhaps,", "yes or no"),
        ("bao,,,1.23457E+11", "spoilt"),
        ("bao,,,1.23457e+16", "spoilt"),
        ('bao,,,"12,345"', "thousands separator"),
        ("bao,,,,extra", "more cells"),
        ('bao,"2031-01-01,,', "stray quotation mark"),
        ("bao,,,1\nbao,,,2", "another value for cards than line 3"),
        (",2031-01-01,,", "no subject"),
        ("Total: 3,,,", "not a person"),
        ("```", "not a person"),
        ("1041.0,,,", "has made of 1041"),
    ],
)
def test_a_bad_line_costs_only_its_own_person(line, cause):
    ada, bad, cy = read(f"subject,valid until,suspended,card\nada,,no,\n{line}\ncy,,,7\n")
    assert (ada.record, bad.record, cy.record) == ({"suspended": False}, {}, {"cards": ["7"]})
    assert [cause in fault.message for fault in bad.faults.values()] == [True]


NAMES = st.text("0123456789aé李 ,;|\"'", min_size=1, max_size=6).map(lambda text: f"0{' '.join(text.split())}7")
CARDS = st.from_regex(r"0{0,3}[1-9][0-9]{0,18}", fullmatch=True)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.dictionaries(NAMES, st.tuples(CARDS, st.sampled_from(["{}", '="{}"', "'{}"]), st.booleans()), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_whatever_is_written_is_read_back_and_only_bad_lines_are_lost(people, separator):
    writer = csv.writer(file := io.StringIO(), delimiter=separator)
    writer.writerow(["Card", "Subject", "Expires"])
    writer.writerows([wrap.format(card), name, "soon" * is_bad] for name, (card, wrap, is_bad) in people.items())
    lines = enumerate(people.items(), 2)
    assert records(file.getvalue()) == {name: [n] if bad else {"cards": [card]} for n, (name, (card, _, bad)) in lines}


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*",,,\n\n\"'=;+\0 1", "8h", "17:00", "2568-1-1", "ada", "subject", "yes"]), max_size=30)
)
def test_any_text_gives_people_or_a_refusal(parts):
    with suppress(BadRequestError):
        for person in read("subject,valid until,card,suspended,details\n" + "".join(parts)):
            assert person.subject or person.faults
            assert not person.faults or person.record in ({}, {"suspended": True})
