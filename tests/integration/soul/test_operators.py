import json
import sys

import pytest

from tests.support.soul import ANYTHING, put, rule, switch


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "constraints"),
        ({"constraints": [], "kill_switch": []}, "kill_switch"),
        ({"constraints": [ANYTHING, rule("forbid", "*")]}, "constraints.1.action"),
        ({"constraints": [rule("deny", "*", "firm")]}, "constraints.0.enforcementLevel"),
        ({"constraints": [rule("deny", "write:workspace/*.env")]}, "constraints.0.scope"),
        ({"constraints": [rule("deny", "bash")]}, "constraints.0.scope"),
        ({"constraints": [rule("deny", "net:https://example.com")]}, "constraints.0.scope"),
        ({"constraints": [rule("deny", "*", id="a"), rule("allow", "*", id="a")]}, "same id"),
        ({"constraints": [ANYTHING] * 1001}, "at most 1000"),
        *(
            (
                {"constraints": [], "killSwitches": [switch(condition, "halt")]},
                "killSwitches.0.triggerCondition",
            )
            for condition in (
                "memory_gb >> 2",
                "memory_gb > nan",
                "memory_gb > 1e999",
                "memory_gb",
                "memroy_gb > 2",
            )
        ),
    ],
)
def test_a_malformed_constitution_is_refused_naming_the_field(stack, agent, body, field):
    path, operator = f"/v1/agents/{agent.id}/constitution", stack.operator()
    before = operator.get(path).json()
    response = operator.put(path, json=body)
    assert response.status_code == 422 and field in response.json()["detail"]
    assert operator.get(path).json() == before


def test_only_an_operator_changes_things_and_only_the_owner_looks(stack, http, agent):
    base = f"/v1/agents/{agent.id}"
    assert http.put(f"{base}/constitution", json={"constraints": [ANYTHING]}).status_code == 403
    assert http.post(f"{base}/metrics", json={"views": 1}).status_code == 403
    stranger = stack.http(stack.secret, headers={"X-Souveraine-User": "stranger"})
    for path in (
        "constitution",
        "constitution/check?action=tool:memory",
        "constitution/unbound",
        "audit",
        "audit/verify",
        "kill-switches",
        "usage",
    ):
        assert (http.get(f"{base}/{path}").status_code, stranger.get(f"{base}/{path}").status_code) == (
            200,
            404,
        )


def test_bad_metrics_are_refused(stack, agent):
    for metrics in (
        {"views": "7"},
        {"views": True},
        {"two words": 1},
        {"tokens_per_day": 0},
        [1],
        {"a": 10**400},
    ):
        assert stack.operator().post(f"/v1/agents/{agent.id}/metrics", json=metrics).status_code in (400, 422)


def test_an_upstream_document_is_signed_anew_and_reads_back(stack, http, agent):
    upstream = {
        "version": "0.1",
        "operatorId": "did:example:op",
        "issuedAt": "2026-01-01T00:00:00.000Z",
        "constraints": [
            rule("allow", s, id=s, description="", bootstrapped=True) for s in ("tool:*", "read:*")
        ],
        "killSwitches": [switch("memory_gb > 9999", "halt") | {"id": "k", "nonNegotiable": True}],
        "signature": "72a7e3faaed1f1ae360f0f58cc01cf97d8d5557ba46edfcefcaa98c6ea6a7188",
    }
    path = f"/v1/agents/{agent.id}/constitution"
    saved = stack.operator().put(path, json=upstream).json()
    assert saved == http.get(path).json() == upstream | {"signature": saved["signature"]} != upstream


def test_the_commands(stack, agent, monkeypatch):
    put(stack, agent, ANYTHING, rule("allow", "net:*"), switches=[switch("memory_gb > 0", "pause")])
    assert "paused again" in stack.cli("soul", "resume", agent.id).stderr

    def editor(change):
        program = f"import json, sys; p = sys.argv[1]; d = json.load(open(p)); {change}; "
        program += "json.dump(d, open(p, 'w'))"
        monkeypatch.setenv("VISUAL", f"{sys.executable} -c {json.dumps(program)}")

    editor("d['constraints'][1]['action'] = 'deny'; d['killSwitches'] = []")
    assert stack.cli("soul", "edit", agent.id).returncode == 0
    shown = stack.cli("soul", "show", agent.id).stdout
    assert "deny" in shown and "is paused" in shown
    assert stack.cli("soul", "resume", agent.id).returncode == 0
    denied = stack.cli("soul", "check", agent.id, "net:example.com")
    assert denied.returncode == 1 and "Denied by" in denied.stderr
    assert "intact" in stack.cli("soul", "check", agent.id).stdout
    assert "resume:agent" in stack.cli("soul", "audit", agent.id).stdout.splitlines()[-1]
