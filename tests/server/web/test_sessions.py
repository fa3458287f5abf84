"""Who gets into the console, and what a request that no page of its own made can do."""

import base64
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from edged.api.errors import BadRequestError
from edged.server.console.app import SECTIONS

PAGES = [page for section in SECTIONS for page in section.PAGES]


def is_signed_in(client):
    return client.get("/people").status_code == 200


def test_no_page_answers_a_stranger(web):
    stranger = web.client()
    for page in PAGES:
        response = stranger.request(page.method, page.path, headers={"Origin": web.url})
        assert response.headers["location"].startswith("/sign-in"), page.path


def test_no_page_breaks_on_missing_or_odd_fields(own_web):
    client = own_web.signed_in()
    names = ("subject", "other", "name", "finger", "before", "draft", "upload", "batch", "since", "after", "group")
    for page in PAGES:
        for value in (None, "ada", "99", "\0"):
            fields = dict.fromkeys(names, value) if value else {}
            if page.path != "/duplicates/start":
                response = client.request(page.method, page.path, params=fields)
                assert response.status_code < 500, (page.path, value)
                assert response.headers["cache-control"] == "no-store"
                assert response.headers["content-security-policy"].startswith("default-src 'none'")


def test_a_link_works_once_and_lapses(web, monkeypatch):
    web.token(name="invited")
    client = web.client()
    client.headers["Origin"] = web.url
    link = web.call("sign_in_link", name="invited")["url"]
    assert client.get(link).status_code == 200
    assert not is_signed_in(client)
    fields = {"code": link.partition("=")[2]}
    cookie = client.post("/sign-in", data=fields).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=strict" in cookie
    assert is_signed_in(client)
    assert client.post("/sign-in", data=fields).status_code == 403
    assert [event["op"] for event in web.events(device="invited")] == ["sign_in"]
    monkeypatch.setattr("edged.service.desk.links.LINK_MINUTES", -1)
    stale = web.call("sign_in_link", name="invited")["url"]
    assert client.post("/sign-in", data={"code": stale.partition("=")[2]}).status_code == 403


def test_a_scanners_token_signs_nobody_in(web):
    token = web.token("scanner", "mere-door")
    refused = web.client().post("/sign-in", data={"token": token}, headers={"Origin": web.url})
    assert (refused.status_code, "set-cookie" in refused.headers) == (403, False)
    with pytest.raises(BadRequestError):
        web.call("sign_in_link", name="mere-door")


@pytest.mark.parametrize("limit", ["IDLE_SECONDS", "LIFE_SECONDS"])
def test_a_session_expires(web, monkeypatch, limit):
    client = web.signed_in()
    monkeypatch.setattr(f"edged.server.console.sessions.{limit}", -1)
    assert not is_signed_in(client)


def test_a_session_ends_with_its_token_or_on_signing_out(web):
    revoked, leaving = web.signed_in(name="dismissed"), web.signed_in()
    web.call("revoke_key", name="dismissed")
    web.token(name="dismissed")
    assert not is_signed_in(revoked)
    cookies = dict(leaving.cookies)
    leaving.post("/sign-out")
    leaving.cookies.update(cookies)
    assert not is_signed_in(leaving)


@pytest.mark.parametrize("origin", [None, "null", "http://evil.example", "http://127.0.0.1:1"])
def test_a_forged_request_does_nothing(web, origin):
    client = web.signed_in()
    del client.headers["Origin"]
    fields = {"subject": "ada", "subject_id": web.call("get", subject="ada")["subject_id"], "token": web.token()}
    for path in ("/sign-in", "/sign-out", *(page.path for page in PAGES if page.method == "POST")):
        response = client.post(path, data=fields, headers={"Origin": origin} if origin else {})
        assert response.status_code == 403 or path == "/sign-out", path
    assert is_signed_in(client)
    assert client.post("/v1/remove", json={"subject": "ada"}).status_code == 401
    assert web.call("get", subject="ada")


@pytest.mark.parametrize("asked", ["//evil.example", "https://evil.example", "/\\evil.example", "/\t/evil.example"])
def test_signing_in_leads_to_no_other_site(web, asked):
    response = web.client().post("/sign-in", data={"token": web.token(), "next": asked}, headers={"Origin": web.url})
    assert response.headers["location"] == "/"


def test_an_enroller_reaches_only_what_the_role_and_group_allow(web):
    client = web.signed_in("enroller", groups=["lab"])
    people = client.get("/", follow_redirects=True).text
    assert re.findall(r'href="/person\?subject=(\w+)', people) == ["ada", "bao"]
    assert "office" not in people
    assert client.get("/person?subject=chidi").status_code == 404
    assert "Erase" not in client.get("/person?subject=ada").text
    for path in ("/events", "/events.csv", "/devices", "/duplicates", "/duplicates/pair?subject=ada&other=bao"):
        assert client.get(path).status_code == 403, path
    fields = {
        "subject": "ada",
        "subject_id": web.call("get", subject="ada")["subject_id"],
        "name": "x",
        "role": "operator",
    }
    for path in ("/person/erase", "/devices/add", "/devices/revoke", "/devices/link", "/duplicates/start"):
        assert client.post(path, data=fields).status_code == 403, path


def test_a_stale_page_changes_nobody_else(web):
    client = web.signed_in()
    record = web.call("get", subject="ada")
    assert client.post("/person/erase", data={"subject": "bao", "subject_id": record["subject_id"]}).status_code == 409
    edit = {"subject": "ada", "subject_id": record["subject_id"], "changed_at": "earlier", "name": "eve"}
    assert client.post("/person/edit", data=edit).status_code == 409
    assert web.call("list")["subjects"] == ["ada", "bao", "chidi"]


def test_a_manifest_cannot_name_a_file_of_the_server(web, impression, tmp_path):
    file = tmp_path / "private.png"
    file.write_bytes(impression(7))
    client = web.signed_in()

    def plan(listed):
        files = {"listing": ("l", json.dumps(listed)), "manifest": ("m", f"path,subject\n{file},thief\n")}
        return client.post("/upload", files=files, data={"source": "people.csv"}).text

    assert "not among those that you chose" in plan({})
    key = re.search(r'data-upload="([^"]+)', plan({str(file): 1}))[1]
    sent = client.post("/upload/batch", files={"files": ("p", b"")}, data={"upload": key, "batch": "0", "mode": "new"})
    assert "1 refused" in sent.text
    assert "thief" not in web.call("list")["subjects"]


def test_a_borrowed_scanner_opens_no_door_until_the_loan_ends(web, impression, monkeypatch):
    door, other = (web.client(web.token("scanner", name, groups=["lab"])) for name in ("borrowed", "free"))
    web.token("scanner", "everybodys")
    desk = web.client(web.token("enroller", "borrower", groups=["lab"]))
    press = {"prints": [{"data": base64.b64encode(impression(0, 1)).decode()}]}

    def opens(scanner):
        replies = [
            scanner.post("/v1/identify", json=press),
            scanner.post("/v1/verify", json=press | {"subject": "ada"}),
        ]
        assert {reply.json().get("error", {}).get("reason") for reply in replies} in ({None}, {"enrolling"})
        return bool(replies[0].json().get("match"))

    assert desk.post("/v1/take_presses", json={"name": "everybodys"}).status_code == 404
    ticket = desk.post("/v1/take_presses", json={"name": "borrowed"}).json()["ticket"]
    assert (opens(door), opens(other)) == (False, True)
    assert web.client(web.token()).post("/v1/take_presses", json={"name": "borrowed"}).status_code == 409
    assert web.call("presses", ticket=ticket)["prints"] == []
    assert desk.post("/v1/presses", json={"ticket": ticket}).json()["prints"][0]["data"] == press["prints"][0]["data"]
    with monkeypatch.context() as later:
        later.setattr("edged.service.desk.loans.TAKING_SECONDS", 0)
        assert opens(door)
    assert not opens(door)
    web.call("revoke_key", name="borrower")
    assert opens(door)


def test_presses_that_nobody_collects_are_forgotten(web, monkeypatch, eventually):
    monkeypatch.setattr("edged.service.desk.loans.KEPT_SECONDS", 0.05)
    web.token("scanner", "forgotten")
    web.call("take_presses", name="forgotten")
    eventually(lambda: {"name": "forgotten", "borrower": None} in web.call("scanners")["scanners"], 30)


def test_the_demo_serves_a_site_and_leaves_nothing(cli, eventually, tmp_path):
    assert "edged serve --http" in cli("console", "--data", tmp_path).err
    command = [sys.executable, "-m", "edged", "demo", "--console"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"TMPDIR": str(tmp_path)}
    ) as demo:
        try:
            data = Path(next(line for line in demo.stdout if "--data" in line).split("--data ")[1].strip())
            assert "--role" in cli("console", "recepton", "--data", data).err
            assert cli("console", "desk", "--role", "enroller", "--data", data, "--json").json["role"] == "enroller"
            assert cli("console", "desk", "--role", "operator", "--data", data).code == 2
            url, _, code = cli("console", "--data", data).out.strip().partition("/sign-in?code=")
            with httpx.Client(base_url=url, headers={"Origin": url}, trust_env=False, timeout=60) as client:
                client.post("/sign-in", data={"code": code})
                assert "Ada King" in client.get("/people").text
                eventually(lambda: ">Match</span>" in client.get("/events?outcome=match").text)
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
    assert not data.parent.exists()


def test_prints_that_disagree_or_were_not_shown_are_not_saved(web, impression):
    client = web.signed_in()
    draft = {"draft": "own"}

    def add(finger):
        page = client.post("/enrol/files", params=draft, files={"files": ("a.png", impression(finger))}).text
        return re.findall(r'name="shown" value="(\w+)"', page)

    client.post("/enrol/finger", params=draft, data={"finger": "2"})
    shown = add(5)
    usable = add(6)
    assert client.post("/enrol", params=draft, data={"name": "Dee", "shown": usable}).status_code == 422
    draft["draft"] = "another"
    assert add(5) != shown
    shown = add(6)[:1]
    assert client.post("/enrol", params=draft, data={"name": "Dee", "shown": shown}).status_code == 303
    assert web.call("remove", subject="Dee") == {"removed": 1}


def test_an_ailing_door_is_shown_with_its_lag(web, monkeypatch):
    door = {"name": "gate", "groups": None, "last_heard": "2020-01-01T00:00:00Z", "lag_seconds": 300.0, "problem": None}
    doors = [door | {"state": "behind"}, door | {"state": "current", "problem": "<b>Its disk is full."}]
    monkeypatch.setattr(web.service.standing, "describe", lambda: {"role": "head", "problem": None, "doors": doors})
    client = web.signed_in()
    for page in (client.get("/").text, client.get("/devices").text):
        assert page.lower().count("behind by 5 minutes") == page.count("&lt;b&gt;Its disk is full.") == 1
        assert "days ago" in page
