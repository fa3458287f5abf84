"""The docs against the product."""

import doctest
import re
from pathlib import Path

from edged.api.requests import REQUESTS, Print, Request
from edged.api.wire import ERRORS
from edged.cli.commands import app
from edged.service.access import ALLOWED_OPS

ROOT = Path(__file__).parents[2]
PROTOCOL = ROOT / "docs/protocol.md"


def test_the_protocols_examples_run(site, impression, tmp_path):
    given = {"endpoint": site.endpoint, "first": impression(4), "second": impression(4, 1), "folder": tmp_path}
    results = doctest.testfile(str(PROTOCOL), False, globs=given, optionflags=doctest.ELLIPSIS, encoding="utf-8")
    assert results.attempted > 0
    assert results.failed == 0


def test_every_operation_field_role_and_error_is_described():
    page = PROTOCOL.read_text()
    rows = {row[1]: row[2] for row in re.finditer(r"^\| `(\w+)`(.*)", page, re.MULTILINE)}
    assert ERRORS.keys() <= rows.keys()
    assert [name for name in (*Print.model_fields, *Request.model_fields) if f"`{name}`" not in page] == []
    for op, kind in REQUESTS.items():
        own = kind.model_fields.keys() - Request.model_fields.keys()
        assert op == "store" or all(f"`{name}`" in rows[op] for name in own), op
        least = next(role for role, allowed in ALLOWED_OPS.items() if op in allowed)
        assert least == "operator" or rows[op].startswith(f" | {least} |"), op


def test_every_command_is_listed():
    page = (ROOT / "docs/commands.md").read_text()
    assert [command.name for command in app.registered_commands if f"`edged {command.name}" not in page] == []


def test_links_between_pages_lead_somewhere():
    broken = [
        f"{page.name}: {target}"
        for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
        for target in re.findall(r"\]\(([^):#]+)[#)]", page.read_text())
        if not (page.parent / target).exists()
    ]
    assert broken == []
