"""The docs against the product."""

import doctest
import re
from pathlib import Path

from edged.api.operations import Operations
from edged.api.requests import Print, RecordFields, Request, Terms
from edged.api.wire import ERRORS
from edged.cli.commands import COMMANDS
from edged.service.table import OPERATIONS

ROOT = Path(__file__).parents[2]
PROTOCOL = ROOT / "docs/protocol.md"
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_protocols_examples_run(site, impression, tmp_path):
    given = {"endpoint": site.endpoint, "first": impression(4), "second": impression(4, 1), "folder": tmp_path}
    results = doctest.testfile(str(PROTOCOL), False, globs=given, optionflags=doctest.ELLIPSIS, encoding="utf-8")
    assert results.attempted > 0
    assert results.failed == 0


def test_every_operation_field_role_and_error_is_described():
    page = PROTOCOL.read_text()
    assert ERRORS.keys() <= {*re.findall(r"^\| `(\w+)`", page, re.MULTILINE)}
    rows = dict(re.findall(r"^\| `(\w+)`(.*)", page.partition("## Operations")[2], re.MULTILINE)[::-1])
    assert [name for name in (*Print.model_fields, *Request.model_fields) if f"`{name}`" not in page] == []
    assert [name for name in (*RecordFields.model_fields, *Terms.model_fields) if f"`{name}`" not in page] == []
    for op, operation in OPERATIONS.items():
        assert op in rows or f"`{op}`" in (ROOT / "docs/console.md").read_text()
        if operation.public:
            own = (
                operation.request.model_fields.keys() - RecordFields.model_fields.keys() - {*Terms.model_fields, "pin"}
            )
            assert all(f"`{name}`" in rows[op] for name in own), op
            roles = "all" if len(operation.roles) == 4 else ", ".join(operation.shown) or "operator"
            assert rows[op].startswith(f" | {roles} |"), op
            assert hasattr(Operations, op)


def test_every_command_is_listed():
    page = (ROOT / "docs/commands.md").read_text()
    assert [name for name in COMMANDS if f"`edged {name}" not in page] == []


def headings(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_lead_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for path, heading in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (heading and heading not in headings(target)):
                broken.append(f"{page.name}: {path}#{heading}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_tools_that_give_the_figures_exist():
    named = {name for page in PAGES for name in re.findall(r"python -m (tools(?:\.[a-z_]+)+)", page.read_text())}
    paths = {name: ROOT / name.replace(".", "/") for name in named}
    assert len(named) > 10
    assert [name for name, path in paths.items() if not (path.with_suffix(".py").exists() or path.is_dir())] == []
