"""Workbooks for tests, made from lists of rows."""

import io
import struct
import zipfile
from xml.sax.saxutils import escape

import openpyxl


def xlsx(rows, change=None, **other_sheets):
    """`change` is given the first worksheet before it is saved."""
    book = openpyxl.Workbook()
    sheets = [(book.active, rows), *((book.create_sheet(name), own) for name, own in other_sheets.items())]
    for sheet, own in sheets:
        for row in own:
            sheet.append(row)
    if change:
        change(book.active)
    book.save(file := io.BytesIO())
    return file.getvalue()


def ods(rows, last_row=""):
    """Of text and numbers. `last_row` is XML."""

    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{escape(value)}</text:p></table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="Staff">'
            f"{body}{last_row}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return file.getvalue()


def xls(rows):
    """Of text and numbers: BIFF8 records, in a compound file with one stream of eight sectors."""

    def record(kind, data=b""):
        return struct.pack("<HH", kind, len(data)) + data

    def start(kind):
        return record(0x809, struct.pack("<HH12x", 0x600, kind))

    def head(offset):
        return start(5) + record(0x85, struct.pack("<I2xBx", offset, 5) + b"Staff") + record(0xA)

    def cell(row, column, value):
        place = struct.pack("<HHH", row, column, 0)
        if isinstance(value, str):
            return record(0x204, place + struct.pack("<HB", len(value), 1) + value.encode("utf-16-le"))
        return record(0x203, place + struct.pack("<d", value))

    def entry(name, kind, child, first, size):
        named = struct.pack("<64sHBB", name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1)
        return named + struct.pack("<iii36xiQ", -1, -1, child, first, size)

    cells = b"".join(cell(r, c, value) for r, row in enumerate(rows) for c, value in enumerate(row))
    stream = head(len(head(0))) + start(0x10) + cells + record(0xA)
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16xHHHHH10xii4xiiiiii", 62, 3, 0xFFFE, 9, 6, 1, 1, 4096, -2, 0, -2, 0, 0
    )
    chains = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    directory = entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 2, 4096)
    return (
        header.ljust(512, b"\xff")
        + chains.ljust(512, b"\xff")
        + directory.ljust(512, b"\0")
        + stream.ljust(4096, b"\0")
    )
