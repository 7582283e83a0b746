"""Requests generated from the API's own OpenAPI document never get a 500.

The suite tries a seeded part. For all of it:
API_EXAMPLES=40 API_SEED=1 pytest --timeout 0 THIS_FILE
"""

import json
import os
import random
from collections import Counter
from contextlib import nullcontext
from urllib.parse import quote

import hypothesis
import pytest
import requests
import schemathesis
from schemathesis import GenerationMode

from adaptms_services import serving
from adaptms_services.hub import Hub
from tests.integration.api.served import served
from tests.integration.hub.steps import results

EXAMPLES, SEED = int(os.environ.get("API_EXAMPLES", 2)), int(os.environ.get("API_SEED", 0))
ENDLESS = "/api/feed"
_NUMBERS = [0, -1, 2**31, 2**63, 10**30]
AWKWARD = {
    "string": ["", "\0", "\ud800", "²", "9" * 5000, "0001-01-01T00:00+14:00", "'\"[(\\%"],
    "integer": _NUMBERS,
    "number": [*_NUMBERS, 1e-320, 1e308, float("inf"), float("nan"), "inf"],
}


@pytest.fixture
def server(home, monkeypatch):
    monkeypatch.setattr(serving, "delivering", lambda _: nullcontext())  # no webhook is ever called
    with served(home) as running:
        yield running
    Hub(home).close()  # whatever was accepted, the store opens


def real_values(hub):
    """Generated names lead to a 404 at once, so most give way to these."""
    result = results(hub)[0]
    return {
        **dict.fromkeys(["name", "task"], "disease"),
        **dict.fromkeys(["id", "sample", "sample_id"], result["sample_id"]),
        **dict.fromkeys(["version", "model", "to", "a", "b"], "1"),
        **{name: result[name] for name in ("subject", "result_id", "seq")},
        "label": "diagnosis",
        "classes": ["control", "case"],
        "site": "north",
        "reason": "why",
    }


def made_real(values, real, rng):
    if not isinstance(values, dict):
        return values
    for name, value in values.items():
        if isinstance(value, dict):
            made_real(value, real, rng)
        elif name in real and rng.random() < 0.8:
            is_listed = isinstance(value, list) and name != "classes"
            values[name] = [real[name]] if is_listed else real[name]
    return values


def is_destructive(method, path):
    return method.upper() == "DELETE" or path == "/api/withdraw"


def test_no_generated_request_is_answered_with_a_fault(server):
    faults, answered, rng = {}, Counter(), random.Random(SEED)
    with server.owner() as owner, requests.Session() as session:
        session.trust_env = False
        real, token = real_values(server.hub), {"Authorization": owner.headers["Authorization"]}
        schema = schemathesis.openapi.from_dict(owner.get("/openapi.json").json())
        schema.config.generation.update(with_security_parameters=False)
        operations = [found.ok() for found in schema.get_all_operations()]
        operations = rng.sample(operations, min(10 * EXAMPLES, len(operations)))

        @hypothesis.seed(SEED)
        @hypothesis.settings(
            max_examples=EXAMPLES, database=None, deadline=None, phases=["generate"],
            suppress_health_check=list(hypothesis.HealthCheck),
        )  # fmt: skip
        @hypothesis.given(hypothesis.strategies.data())
        def ask(operation, mode, data):
            case = data.draw(operation.as_strategy(generation_mode=mode))
            for part in (case.path_parameters, case.query, case.body):
                made_real(part, real, rng)
            answer = case.call(server.url, session, token, allow_redirects=False, timeout=120)
            answered[answer.status_code] += 1
            if answer.status_code >= 500:
                sent = (case.path_parameters, case.query, case.body)
                faults.setdefault((operation.label, answer.text), ascii(sent)[:500])

        for operation in sorted(operations, key=lambda o: is_destructive(o.method, o.path)):
            takes_input = operation.body or next(iter(operation.iter_parameters()), None)
            for mode in [*GenerationMode][: 2 if takes_input else 1] * (operation.path != ENDLESS):
                try:
                    ask(operation, mode)
                except (hypothesis.errors.Unsatisfiable, schemathesis.core.control.SkipTest):
                    assert mode is GenerationMode.NEGATIVE  # any text is valid there
        assert not faults, "\n".join(map(str, faults.items()))
        assert owner.post("/api/verify", json={}).json()["ok"]
    print(len(operations), "operations:", dict(answered))
    assert answered[200] > len(operations) / 2 and answered[422] and not answered[401]


def variants(schema, document, real, name=""):
    """A plain value for a schema; then that value with one part of it made awkward, in turn."""
    if "$ref" in schema:
        schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    if "anyOf" in schema:
        return variants(schema["anyOf"][0], document, real, name)
    if schema.get("type") == "array":
        items = variants(schema.get("items", {}), document, real, name.removesuffix("s"))
        return [real.get(name, items[:1]), [], *([item] for item in items[1:])]
    if schema.get("type") == "object":
        parts = schema.get("properties", {})
        each = {key: variants(part, document, real, key) for key, part in parts.items()}
        plain = {
            key: each[key][0] for key in each if key in real or key in schema.get("required", ())
        }
        free = [] if parts else [{text: text} for text in AWKWARD["string"]]
        return [plain, *free, *(plain | {key: v} for key in each for v in each[key][1:])]
    usual = {"string": "x", "boolean": True}.get(schema.get("type"), 1)
    plain = real.get(name, schema.get("enum", [usual])[0])
    return [plain, *([] if "enum" in schema else AWKWARD.get(schema.get("type"), []))]


def test_no_awkward_value_in_an_otherwise_good_request_gives_a_fault(server):
    faults, answered, rng, real = [], Counter(), random.Random(SEED), real_values(server.hub)
    with server.owner() as owner:
        owner.headers["Connection"] = "close"  # as a fault would, which must not hide the next
        document = owner.get("/openapi.json").json()
        routes = [(m, p, o) for p, own in document["paths"].items() for m, o in own.items()]
        for method, path, operation in sorted(routes, key=lambda r: is_destructive(*r[:2])):
            given = operation.get("parameters", [])
            parts = {parameter["name"]: parameter["schema"] for parameter in given}
            required = [parameter["name"] for parameter in given if parameter["required"]]
            content = operation.get("requestBody", {}).get("content", {})
            if "application/json" in content:
                parts["body"], required = content["application/json"]["schema"], [*required, "body"]
            whole = {"type": "object", "properties": parts, "required": required}
            for values in variants(whole, document, real) if parts and path != ENDLESS else ():
                if rng.random() > EXAMPLES / 40:
                    continue
                body = json.dumps(values.pop("body")) if "body" in values else None
                pairs = [
                    (key, quote(str(one), safe="", errors="surrogatepass"))
                    for key, value in values.items()
                    for one in (value if isinstance(value, list) else [value])
                ]
                query = "&".join(f"{k}={v}" for k, v in pairs if f"{{{k}}}" not in path)
                request = {"content": body, "headers": {"Content-Type": "application/json"}}
                if "multipart/form-data" in content:
                    request = {"files": {"files": ("a.tsv", "protein\tA1\nP02768\t100000\n")}}
                answer = owner.request(method, f"{path.format(**dict(pairs))}?{query}", **request)
                answered[answer.status_code] += 1
                if answer.status_code >= 500:
                    faults.append(f"{method} {path} {pairs!s:.150} {body!s:.200} {answer.text}")
        assert not faults, "\n".join(faults)
        assert owner.post("/api/verify", json={}).json()["ok"]
    print(dict(answered))
    assert answered[200] > 5


def test_what_json_cannot_hold_is_refused(server, adaptms):
    with server.owner() as owner:
        owner.headers["Content-Type"] = "application/json"
        for path, body, status in [
            ("/api/what-if", '{"task": "disease", "sample": "\\ud800"}', 422),
            ("/api/tasks/disease/edit", '{"policy": {"every_seconds": Infinity}}', 422),
            ("/api/tasks/disease/edit", '{"policy": {"every_seconds": "inf"}}', 400),
            ("/api/tasks/disease/edit", '\ufeff{"policy": {"every_seconds": 60}}', 200),
        ]:
            assert owner.post(path, content=body).status_code == status, body
    assert "top is too large" in adaptms(f"task edit disease --top {10**30}", code=1).err
