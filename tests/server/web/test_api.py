"""The operations over HTTP."""

import base64
import doctest
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[3] / "docs/http.md"


def encoded(image):
    return [{"data": base64.b64encode(image).decode()}]


def fault(response):
    error = response.json()["error"]
    return response.status_code, error["code"], error.get("reason")


def test_the_pages_examples_run(own_web, impression, program, tmp_path):
    program("curl")
    for number, name in enumerate(("first.png", "second.png")):
        (tmp_path / name).write_bytes(impression(4, number))
    lines = "".join(re.findall(r"```console\n(.*?)```", PAGE.read_text(), re.DOTALL)).splitlines()
    script = [f'edged() {{ "{sys.executable}" -m edged "$@"; }}', 'curl() { command curl --noproxy "*" "$@"; echo; }']
    script += [line[2:] for line in lines if line[:2] in ("$ ", "> ")]
    expected = "\n".join(line for line in lines if line[:2] not in ("$ ", "> "))
    variables = {
        "URL": own_web.url,
        "EDGED_DATA": str(own_web.service.settings.data),
        "PYTHONPATH": str(PAGE.parents[1]),
    }
    done = subprocess.run(
        ["bash", "-c", "\n".join(script)], cwd=tmp_path, env=os.environ | variables, capture_output=True
    )
    assert doctest.OutputChecker().check_output(expected, done.stdout.decode(), doctest.ELLIPSIS), done


def test_roles_and_groups_are_the_services(web, impression):
    door = web.client(web.token("scanner", "office-door", groups=["office"]))
    reply = door.post("/v1/identify", json={"prints": encoded(impression(2, 1)), "id": "x"}).json()
    assert reply == {"ok": True, "match": {"subject": "chidi", "finger": 2}, "quality": reply["quality"], "id": "x"}
    assert door.post("/v1/identify", json={"prints": encoded(impression(0, 1))}).json()["match"] is None
    assert fault(door.post("/v1/list")) == (403, "forbidden", "role")
    assert fault(door.post("/v1/identify", content=b"{")) == (400, "bad_request", "not_json")
    outcomes = [event["outcome"] for event in web.events(device="office-door")]
    assert outcomes == ["match", "no_match", "forbidden", "bad_request"]


def test_a_token_is_needed_is_not_stored_and_is_revoked_at_once(web):
    token = web.token(name="leaver")
    client = web.client(token)
    assert client.post("/v1/info").status_code == 200
    assert not any(token.encode() in file.read_bytes() for file in (web.service.settings.data / "keys").iterdir())
    web.call("revoke_key", name="leaver")
    assert fault(client.post("/v1/info")) == (401, "forbidden", "unknown_token")
    for method, path in (
        ("POST", "/v1/ping"),
        ("POST", "/v1/nothing"),
        ("GET", "/openapi.json"),
        ("GET", "/v1/events/stream"),
    ):
        refused = web.client().request(method, path)
        assert (refused.status_code, refused.headers["www-authenticate"]) == (401, "Bearer")
    assert web.client().get("/healthz").json() == {"ok": True}


def test_what_is_stored_for_a_token_or_a_key_is_no_token(web):
    web.token()
    web.call("add_key", name="curve", role="operator")
    for identity in web.service.keys.devices():
        assert web.client(identity).post("/v1/info").status_code == 401


def test_the_rate_is_the_tokens(web):
    client = web.client(web.token(rate=0.01))
    assert client.post("/v1/info").status_code == 200
    refused = client.post("/v1/info")
    assert fault(refused) == (429, "busy", "rate_limit")
    assert 1 < int(refused.headers["retry-after"]) <= 100


@pytest.mark.parametrize(
    ("op", "body", "expected"),
    [
        ("get", b'{"subject": "nobody"}', (404, "not_found", "no_subject")),
        ("get", b'{"subject": "ada", "op": "remove"}', (400, "bad_request", "invalid_field")),
        ("get?subject=ada", b"", (400, "bad_request", "unknown_field")),
        ("get", b'{"subjet": "ada"}', (400, "bad_request", "unknown_field")),
        ("get", b'{"subject": "\\ud800"}', (400, "bad_request", "not_json")),
        ("get", b"subject=ada", (400, "bad_request", "not_json")),
        ("get", b"[]", (400, "bad_request", "not_a_map")),
        ("get", b"[" * 4000, (400, "bad_request", "not_json")),
        ("get", b'{"groups": [' + b"0," * 6000 + b"0]}", (400, "bad_request", "not_json")),
        ("list", b'{"limit": NaN}', (400, "bad_request", "not_json")),
        ("update", b'{"subject": "ada", "rename": "bao"}', (409, "exists", "name_in_use")),
        ("classify", b'{"print": {"data": "/tmp/ada.png"}}', (400, "bad_request", "invalid_field")),
        ("classify", b'{"print": {"data": "\xc3\xa9"}}', (400, "bad_request", "invalid_field")),
        ("enrol", b"{}", (404, "not_found", "unknown_op")),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_mistakes_get_their_status(web, op, body, expected):
    assert fault(web.client(web.token()).post(f"/v1/{op}", content=body)) == expected


def test_base64_and_json_as_other_tools_write_them(web, impression):
    client = web.client(web.token())
    image = impression(0, 1)
    spellings = (base64.b64encode(image), base64.encodebytes(image), base64.urlsafe_b64encode(image).rstrip(b"="))
    bodies = [json.dumps({"print": {"data": each.decode()}}).encode("utf-8-sig") for each in spellings]
    pictures = {client.post("/v1/enhance", content=body).json()["image"] for body in bodies}
    assert pictures == {base64.b64encode(web.call("enhance", print={"data": image})["image"]).decode()}


def test_a_form_gives_what_json_gives(web, impression):
    client = web.client(web.token())
    files = [("prints", ("a.png", impression(5))), ("prints", ("b.png", impression(6)))]
    fields = {"subject": "123", "finger": ["2", "7"], "dpi": "500", "groups": ["1", "b"], "details": '{"n": "4"}'}
    reply = client.post("/v1/enroll", files=files, data=fields | {"suspended": "true"}).json()
    web.call("remove", subject="123")
    assert (reply["groups"], reply["details"], reply["suspended"]) == (["1", "b"], {"n": "4"}, True)
    assert [each["finger"] for each in reply["prints"]] == [2, 7]
    for mistake in ({"finger": ["1", "2", "3"]}, {"limit": ["1", "2"]}, {"prints": "a.png"}, {"dpi": "high"}):
        assert fault(client.post("/v1/identify", files=files, data=mistake)) == (400, "bad_request", "invalid_field")
    assert fault(client.post("/v1/identify", files={"prints": ("a", b"text")}))[:2] == (422, "unreadable")
    unbounded = client.post("/v1/identify", content=b"x", headers={"Content-Type": "multipart/form-data"})
    assert fault(unbounded) == (400, "bad_request", "not_a_form")


def messages(lines, count):
    """The next so many of a stream's messages, each as a map of its fields."""
    found, fields = [], {}
    while len(found) < count:
        if line := next(lines):
            fields.update([line.split(": ", 1)])
        else:
            found, fields = [*found, fields], {}
    return found


def test_the_stream_resumes_with_nothing_lost_and_ends_with_its_token(web, monkeypatch):
    monkeypatch.setattr("edged.server.http.stream.PAGE", 2)
    reader, writer = web.client(web.token(name="reader")), web.client(web.token("scanner", "noisy"))
    writer.post("/v1/list")
    with reader.stream("GET", "/v1/events/stream?device=noisy") as stream:
        lines = stream.iter_lines()
        assert messages(lines, 1)[0].keys() == {"id"}
        writer.post("/v1/list")
        seen = messages(lines, 1)
    for _ in range(5):
        writer.post("/v1/list")
    with reader.stream(
        "GET", "/v1/events/stream?device=noisy&after=0", headers={"Last-Event-ID": seen[0]["id"]}
    ) as stream:
        lines = stream.iter_lines()
        seen += messages(lines, 5)
        assert [json.loads(each["data"]) for each in seen] == web.events(device="noisy")[1:]
        web.call("revoke_key", name="reader")
        writer.post("/v1/list")
        while (message := messages(lines, 1)[0]).keys() == {"id"}:  # a wait that had begun ends empty
            pass
        assert message["event"] == "error"
        assert list(lines) == []
    assert fault(writer.get("/v1/events/stream")) == (403, "forbidden", "role")


def test_a_stop_ends_the_streams_at_once(start_web, monkeypatch):
    import httpx

    monkeypatch.setattr("edged.server.http.server.STOP_SECONDS", None)
    monkeypatch.setattr("edged.server.http.stream.QUIET_MS", 60_000)
    with httpx.Client(trust_env=False) as client:
        with start_web() as web:
            request = client.build_request("GET", f"{web.url}/v1/events/stream")
            request.headers["Authorization"] = f"Bearer {web.token()}"
            stream = client.send(request, stream=True)
        assert stream.read().startswith(b"id: ")
