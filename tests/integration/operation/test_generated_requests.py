"""Requests generated from the API's own OpenAPI document never get a 500.

For a longer run: API_EXAMPLES=100 API_SEED=1 pytest --timeout 0 THIS_FILE
"""

import os
import random
from collections import Counter
from contextlib import nullcontext

import hypothesis
import requests
import schemathesis
from schemathesis import GenerationMode

from adaptms_services import serving
from tests.integration.api.served import served
from tests.integration.hub.steps import results

EXAMPLES, SEED = int(os.environ.get("API_EXAMPLES", 2)), int(os.environ.get("API_SEED", 0))
ENDLESS = "/api/feed"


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


def is_destructive(operation):
    return operation.method.upper() == "DELETE" or operation.path == "/api/withdraw"


def test_no_generated_request_is_answered_with_a_fault(home, monkeypatch):
    monkeypatch.setattr(serving, "delivering", lambda _: nullcontext())  # no webhook is ever called
    faults, answered, rng = {}, Counter(), random.Random(SEED)
    with served(home) as server, server.owner() as owner, requests.Session() as session:
        session.trust_env = False
        real, token = real_values(server.hub), {"Authorization": owner.headers["Authorization"]}
        schema = schemathesis.openapi.from_dict(owner.get("/openapi.json").json())
        schema.config.generation.update(with_security_parameters=False)
        operations = [found.ok() for found in schema.get_all_operations()]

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

        for operation in sorted(operations, key=is_destructive):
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
