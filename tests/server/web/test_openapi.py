"""The description against the daemon, by schemathesis."""

import base64

import hypothesis
import pytest
import schemathesis
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from edged.service.table import OPERATIONS

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
EXAMPLES = 6


def described(web):
    document = web.client(web.token()).get("/openapi.json").json()
    schema = schemathesis.openapi.from_dict(document)
    schema.validate()
    return document, schema


@pytest.mark.filterwarnings("ignore")
def test_generated_requests_get_described_answers(own_web):
    document, schema = described(own_web)
    public = {f"/v1/{op}" for op, operation in OPERATIONS.items() if operation.public}
    assert document["paths"].keys() == public | {"/v1/events/stream", "/healthz"}
    headers = {"Authorization": f"Bearer {own_web.token()}"}

    @hypothesis.settings(
        max_examples=EXAMPLES,
        deadline=None,
        derandomize=True,
        database=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    def conforms(case):
        if isinstance(case.body, dict) and "wait_ms" in case.body:
            case.body["wait_ms"] = 0
        if isinstance(case.body, dict):
            case.body.pop("timeout_ms", None)  # a short one is rightly answered with 503
        case.call_and_validate(base_url=own_web.url, headers=headers, checks=CHECKS)

    for path in sorted(public):
        hypothesis.given(case=schema[path]["POST"].as_strategy())(conforms)()


def test_real_answers_are_described_for_each_role(web, impression):
    _, schema = described(web)
    print_ = {"data": base64.b64encode(impression(0, 1)).decode()}
    bodies = {
        "identify": {"prints": [print_], "id": 7},
        "verify": {"prints": [print_], "subject": "ada"},
        "assess": {"prints": [print_, {"data": ""}]},
        "get": {"subject": "ada"},
        "list": {"records": True},
        **{op: {"print": print_} for op in ("classify", "enhance", "candidates")},
        **{op: {} for op in ("info", "events", "summary", "keys")},
    }
    for role in ("scanner", "operator"):
        headers = {"Authorization": f"Bearer {web.token(role)}"}
        for op, body in bodies.items():
            case = schema[f"/v1/{op}"]["POST"].Case(body=body, media_type="application/json")
            response = case.call_and_validate(base_url=web.url, headers=headers, checks=CHECKS)
            assert response.status_code == (200 if role in OPERATIONS[op].roles else 403)
