"""Each page's work, in Chromium."""

import csv
import re

import pytest
from playwright.sync_api import expect

from edged.api.client import DeviceKey
from edged.api.errors import NotFoundError
from tests.support.workbooks import xlsx
from tools.screenshots import SCREENS, chromium

MARKUP = "<img src=x onerror=alert(1)>'\"/../&#"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(program):
    with chromium(program("chromium")) as browser:
        yield browser


@pytest.fixture
def web(own_web):
    return own_web


@pytest.fixture
def page(browser, web):
    """Signed in by a link. No page may fail in script, break its own policy, or ask anything of another site."""
    web.token(name="desk")
    faults = []
    with browser.new_context(base_url=web.url, viewport=SCREENS["desktop"]) as context:
        page = context.new_page()
        page.set_default_timeout(30_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith((web.url, "data:")) or faults.append(request.url))
        page.on("response", lambda response: response.status < 500 or faults.append(response.url))
        page.goto(web.call("sign_in_link", name="desk")["url"])
        expect(page.locator("h1")).to_have_text("Overview")
        yield page
    assert faults == []


@pytest.fixture
def file(impression):
    def named(finger, number=0):
        return {"name": f"{finger}-{number}.png", "mimeType": "image/png", "buffer": impression(finger, number)}

    return named


def press(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).last.click()
    page.wait_for_load_state()


def shows(page, text):
    expect(page.locator("main")).to_contain_text(text)


def downloaded(page, name):
    with page.expect_download() as download:
        press(page, name)
    return download.value.path()


def test_overview_and_events_follow_the_doors(page, web, impression):
    shows(page, "No scanner has a key yet")
    door = web.client(web.token("scanner", "front"))
    web.call("update", subject="bao", rename="=bao")
    for finger in (0, 0, 9):
        door.post("/v1/identify", files={"prints": impression(finger, 1)})
    expect(page.locator(".tile > b")).to_have_text(["2", "1", re.compile(r"\d+ ms"), "3"])
    expect(page.locator(".chart rect")).not_to_have_count(0)
    shows(page, "All is well")

    page.get_by_text("Matches").click()
    expect(page.locator("tbody tr")).to_have_count(2)
    door.post("/v1/identify", files={"prints": impression(1, 1)})
    expect(page.locator("tbody tr").first).to_contain_text("=bao")
    with downloaded(page, "Download CSV").open(encoding="utf-8-sig") as table:
        assert [row["subject"] for row in csv.DictReader(table)] == ["ada", "ada", "'=bao"]
    page.get_by_label("Person").fill("BA")
    page.keyboard.press("Enter")
    shows(page, "Whom do you mean?")
    press(page, "=bao")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_label("From").fill("3/4/2027")
    press(page, "Filter")
    shows(page, "could be")

    web.call("revoke_key", name="desk")
    press(page, "Filter")
    shows(page, "You have been signed out")
    page.get_by_label("Your token").fill(web.token())
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Events")


def test_people_are_found_edited_suspended_merged_and_erased(page, web, impression, monkeypatch):
    monkeypatch.setattr("edged.server.console.pages.people.ROWS", 1)
    names = page.locator("tbody a")
    page.goto("/people")
    for button, name in (("Next", "bao"), ("Next", "chidi"), ("Previous", "bao"), ("First", "ada")):
        press(page, button)
        expect(names).to_have_text([name])
    monkeypatch.undo()
    page.get_by_label("Group").select_option("lab")
    expect(names).to_have_text(["ada", "bao"])
    page.locator("h1").click()
    page.keyboard.type("/BA")
    expect(names).to_have_text(["bao"])
    names.click()
    expect(page.locator(".pad.held")).to_have_attribute("data-finger", "2")

    press(page, "Edit or rename")
    page.get_by_label("Name").fill(MARKUP)
    page.get_by_label("New groups").fill("night shift")
    page.get_by_label("Detail's label").fill("Badge")
    page.get_by_label("Detail's value").fill(MARKUP)
    page.get_by_label("Valid until").fill("1/2/2090")
    press(page, "Save")
    shows(page, "could be 2 January 2090")
    page.get_by_label("Valid until").fill("1 Feb 2090")
    press(page, "Save")
    expect(page.locator("h1")).to_have_text(MARKUP)
    record = web.call("get", subject=MARKUP)
    assert (record["groups"], record["details"]) == (["lab", "night shift"], {"Badge": MARKUP})
    shows(page, "1 Feb 2090")
    press(page, "Suspend")
    shows(page, "no door opens")
    shows(page, "suspended: no → yes")
    expect(page.locator("main")).not_to_contain_text("Viewed")
    assert web.call("get", subject=MARKUP)["suspended"]
    press(page, "Lift the suspension")
    expect(page.locator("header .badge")).to_have_text("Active")

    press(page, "Merge…")
    page.get_by_role("searchbox").fill("chi")
    press(page, "Compare")
    shows(page, "do not seem to share a finger")
    page.get_by_label(f"keep {MARKUP}").check()
    press(page, "Merge")
    shows(page, "each record has a right index finger, and the two do not match")
    web.call("enroll", subject="chidi", prints=[{"data": impression(2), "finger": 7}], mode="replace_all")
    page.get_by_label(f"keep {MARKUP}").check()
    press(page, "Merge")
    shows(page, f"chidi is merged into {MARKUP}")
    press(page, "Erase…")
    shows(page, "2 prints: right index finger, left index finger")
    assert web.call("list")["subjects"] == [MARKUP, "ada"]
    press(page, "Erase for good")
    expect(names).to_have_text(["ada"])
    page.goto("/events")
    shows(page, "Somebody since erased")
    assert "onerror" not in page.content()


def test_a_confined_token_can_only_take_a_shared_person_out_of_its_group(page, web):
    web.call("update", subject="ada", groups=["gym", "vault"], details={"badge": "7"})
    web.token(name="gym-desk", groups=["gym"])
    page.goto(web.call("sign_in_link", name="gym-desk")["url"])
    page.goto("/person?subject=ada")
    shows(page, "and others that you do not cover")
    expect(page.locator("main")).not_to_contain_text(re.compile("vault|Suspend|Erase|Merge|Add prints"))
    press(page, "Take out of a group")
    page.get_by_label("gym").uncheck()
    press(page, "Save")
    shows(page, "ada is no longer in any of your groups.")
    record = web.call("get", subject="ada")
    assert (record["groups"], record["details"]) == (["vault"], {"badge": "7"})


def test_enrolment_from_files_and_from_a_scanner(page, web, file, impression):
    door = web.client(web.token("scanner", "front"))
    page.goto("/enrol")
    page.get_by_label("Name").fill("Dee")
    expect(page.locator("#save button")).to_be_disabled()
    press(page, "Take presses")
    shows(page, "Press the right index finger")
    for finger in (3, 0):  # Dee, and then a passer-by
        assert door.post("/v1/identify", files={"prints": impression(finger, 1)}).status_code == 403
    expect(page.locator(".print img")).to_have_count(2)
    shows(page, "Disagrees")
    expect(page.locator("#save button")).to_be_disabled()
    press(page, "Discard print 2")
    expect(page.locator(".print")).to_have_count(1)
    page.locator("[data-finger='7']").click()
    shows(page, "Press the left index finger")
    page.locator("[name=files]").set_input_files([file(4), {**file(5), "buffer": b"a letter"}])
    shows(page, "This is not a print")
    press(page, "Enrol with 2 prints")
    shows(page, "Dee is enrolled")
    assert [each["finger"] for each in web.call("get", subject="Dee")["prints"]] == [2, 7]
    assert door.post("/v1/identify", files={"prints": impression(3, 2)}).json()["match"]["subject"] == "Dee"

    page.goto("/enrol")
    expect(page.locator(".print")).to_have_count(0)
    page.locator("[name=files]").set_input_files(file(0, 1))
    page.get_by_label("Name").fill("Ada again")
    press(page, "Enrol with 1 print")
    shows(page, "This finger is already enrolled as ada")
    expect(page.locator(".pair")).to_contain_text("points correspond")
    press(page, "Add these prints to that record")
    press(page, "Save 1 print")
    shows(page, "Saved 1 print")
    assert len(web.call("get", subject="ada")["prints"]) == 2

    page.goto("/enrol")
    press(page, "Take presses")
    shows(page, "open no door")
    page.goto("/devices")
    expect(page.locator("main")).not_to_contain_text("Enrolling for")


def test_a_workbook_is_taken_for_a_staff_sheet(page, web, tmp_path):
    (tmp_path / "staff.xlsx").write_bytes(xlsx([["subject", "card"], ["dee", "007"]]))
    (tmp_path / "~$staff.xlsx").write_bytes(b"the lock of a workbook that is open")
    page.goto("/upload")
    page.locator("#loose").set_input_files(list(tmp_path.glob("*.xlsx")))
    expect(page.locator("select[name=source] option")).to_have_text(["staff.xlsx", "Folder and file names"])
    press(page, "Start enrolling")
    shows(page, "1 person added")
    assert web.call("get", subject="dee")["cards"] == ["007"]


def test_a_folder_and_a_manifest_are_uploaded(page, web, impression, tmp_path, monkeypatch):
    monkeypatch.setattr("edged.server.console.batches.FILES_A_BATCH", 2)
    folder = tmp_path / "starters"
    files = {
        "Dee/1.png": impression(3),
        "Dee/2.png": b"no print",
        "Élan/1.png": impression(4),
        "copy.png": impression(0, 1),
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    page.goto("/upload")
    page.locator("#folder").set_input_files(folder)
    shows(page, "4 files of 3 people")
    assert web.call("info")["subjects"] == 3
    page.get_by_label("office").check()
    press(page, "Start enrolling")
    shows(page, "2 files enrolled, 0 already enrolled, 2 refused")
    shows(page, "already enrolled as 'ada'")
    assert web.call("list", group="office")["subjects"] == ["Dee", "chidi", "Élan"]
    with downloaded(page, "Download the list").open(encoding="utf-8-sig") as table:
        assert {row["path"] for row in csv.DictReader(table)} == {"Dee/2.png", "copy.png"}

    (folder / "f.png").write_bytes(impression(5))
    (folder / "people.csv").write_text(
        "path;subject;finger;groups\nf.png;Fay;left thumb;lab\nDee\\1.png;Dee;;\nlost.png;Gus;;\n"
    )
    page.reload()
    page.locator("#folder").set_input_files(folder)
    press(page, "Start enrolling")
    shows(page, "1 file enrolled, 1 already enrolled, 1 refused")
    fay = web.call("get", subject="Fay")
    assert (fay["groups"], fay["prints"][0]["finger"]) == (["lab"], 6)


def test_identify_shows_the_pair(page, file):
    page.goto("/identify")
    page.locator("[name=file]").set_input_files(file(1, 1))
    expect(page.locator(".verdict")).to_contain_text("Matchbao")
    pictures = page.locator(".sides svg")
    whole = pictures.first.get_attribute("viewBox")
    page.locator("[data-pair='3'] circle").first.hover()
    expect(page.locator(".lit")).to_have_text(["3", "3"])
    press(page, "Zoom in")
    page.locator(".sides").press("ArrowDown")
    assert pictures.first.get_attribute("viewBox") == pictures.last.get_attribute("viewBox") != whole
    press(page, "Fit")
    expect(pictures.last).to_have_attribute("viewBox", whole)
    page.locator(".candidate").nth(1).click()
    shows(page, "A weak likeness")
    page.get_by_label("Search among").select_option("office")
    expect(page.locator(".verdict")).to_contain_text("No match")
    page.locator("[name=file]").set_input_files({**file(1), "buffer": b"a letter"})
    shows(page, "This is not a print")
    expect(page.locator(".verdict")).to_have_count(0)
    page.context.set_offline(True)
    page.locator("[name=file]").set_input_files(file(1, 1))
    expect(page.locator("#offline")).to_be_visible()


def test_duplicates_are_found_and_settled(page, web, impression):
    for finger, name in enumerate(("ada 2", "bao 2")):
        web.call("enroll", subject=name, prints=[{"data": impression(finger, 1)}], allow_duplicate=True)
    page.goto("/duplicates")
    press(page, "Search for duplicates")
    expect(page.locator("#pairs")).to_contain_text("2 pairs to settle", timeout=600_000)
    assert b"ada" not in (web.service.settings.data / "duplicates.json").read_bytes()
    for name, verdict in (("ada 2", "One person: keep ada 2"), ("bao 2", "Two different people")):
        page.get_by_role("row", name=name).get_by_text("Review").click()
        shows(page, "points correspond")
        page.get_by_label(verdict).first.check()
        press(page, "Confirm")
    shows(page, "Nothing to settle")
    with pytest.raises(NotFoundError):
        web.call("get", subject="ada")
    (event,) = web.events(operation="settle")
    assert (event["device"], event["subject"], event["other"]) == ("desk", "bao", "bao 2")


def test_devices_are_added_watched_and_revoked(page, web, impression):
    page.goto("/devices")
    press(page, "Add a key or token")
    page.get_by_label("Name").fill("side door")
    page.get_by_label("A token").check()
    page.get_by_label("lab").check()
    press(page, "Add")
    shows(page, "Name: a device's name is letters")
    page.get_by_label("Name").fill("side-door")
    press(page, "Add")
    door = web.client(downloaded(page, "Download").read_text())
    assert door.post("/v1/info").json()["groups"] == ["lab"]
    door.post("/v1/identify", files={"prints": impression(0, 1)})
    press(page, "Done")
    expect(page.get_by_role("row", name="side-door")).to_contain_text(re.compile(r"Just now\s*Good, \d+"))
    press(page, "Revoke side-door")
    press(page, "Revoke")
    shows(page, "side-door is revoked")
    assert door.post("/v1/info").status_code == 401

    page.goto("/devices/add")
    page.get_by_label("Name").fill("gate")
    page.get_by_label("A key file").check()
    press(page, "Add")
    assert DeviceKey.read(downloaded(page, "Download")).endpoint.startswith("tcp://")
    press(page, "Done")
    press(page, "Sign-in link")
    expect(page.locator("#secret")).to_contain_text(f"{web.url}/sign-in?code=")


def test_every_page_fits_a_tablet_and_labels_its_fields(page, web):
    long = "W" * 200
    web.call("update", subject="ada", rename=long, details={"k" * 60: "v" * 900}, groups=["g" * 60])
    page.set_viewport_size(SCREENS["tablet"])
    own = ("/person?", "/person/edit?", "/person/erase?", "/enrol?", "/duplicates/pair?other=bao&")
    for path in (
        "/",
        "/people",
        "/upload",
        "/identify",
        "/events",
        "/devices",
        *(f"{each}subject={long}" for each in own),
    ):
        assert page.goto(path).ok
        assert page.locator("html").evaluate("root => root.scrollWidth") <= SCREENS["tablet"]["width"], path
        fields = page.locator("input:not([type=hidden]), select")
        assert fields.evaluate_all("fields => fields.every(each => each.ariaLabel || each.labels.length)"), path
