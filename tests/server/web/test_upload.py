"""The console's upload of a staff sheet."""

import re

from tests.support.workbooks import xlsx


def test_a_workbook_with_no_prints_is_uploaded(own_web, monkeypatch):
    monkeypatch.setattr("edged.server.console.batches.PEOPLE_A_BATCH", 2)
    rows = [
        ["subject", "card", "valid until", "suspended", "PIN"],
        ["dee", "007", None, None, 804571],
        ["eve", None, "31/12/2568"],
        ["fay", "007"],
        ["ada", None, "soon", "yes"],
        ["bao", "8"],
    ]
    client = own_web.signed_in()
    files = {"listing": ("l", "{}"), "manifest": ("m", xlsx(rows))}
    page = client.post("/upload", files=files, data={"source": "staff.xlsx"}).text
    assert ("Buddhist era" in page, "never read" in page, "804571" in page) == (True, True, False)
    key = re.search(r'data-upload="([^"]+)', page)[1]
    for batch in range(2):
        assert 'id="start"' in page
        page = client.post("/upload/batch", data={"upload": key, "batch": batch, "mode": "new"}).text
    assert "1 person added, 1 updated, 0 unchanged, 3 refused" in page
    held = {
        each["subject"]: (each["cards"], each["suspended"]) for each in own_web.call("list", records=True)["records"]
    }
    assert held == {"ada": ([], True), "bao": (["8"], False), "chidi": ([], False), "dee": (["007"], False)}
