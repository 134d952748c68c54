import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.passes import agent_with
from tests.support.soul import ANYTHING, memory, put, rule, switch

NOTE = memory("append", "system/human", content="Has a cat.")


def entries(http, agent):
    return http.get(f"/v1/agents/{agent.id}/audit", params={"order": "asc"}).json()


def test_a_save_that_names_an_outdated_version_is_refused(stack, agent):
    path, operator = f"/v1/agents/{agent.id}/constitution", stack.operator()
    read = operator.get(path)
    version = {"If-Match": read.headers["ETag"]}
    assert version["If-Match"] == f'"{read.json()["signature"]}"'

    def save(name):
        constraints = [*read.json()["constraints"], rule("deny", f"net:{name}.example")]
        return operator.put(path, json={"constraints": constraints}, headers=version)

    with ThreadPoolExecutor() as pool:
        won, *lost = sorted(pool.map(save, "abcd"), key=lambda answer: answer.status_code)
    assert [answer.status_code for answer in (won, *lost)] == [200, 412, 412, 412]
    assert "changed" in lost[0].json()["detail"] and operator.get(path).json() == won.json()
    # A proxy that compresses the answer marks its tag as weak.
    version["If-Match"] = f"W/{won.headers['ETag']}"
    assert save("e").status_code == 200


def test_the_editor_does_not_undo_a_save_made_while_it_was_open(stack, http, agent, monkeypatch, tmp_path):
    path, other = f"/v1/agents/{agent.id}/constitution", tmp_path / "other.json"
    first = put(stack, agent)["signature"]
    other.write_text(json.dumps({"constraints": [ANYTHING, rule("deny", "exec:bash")]}))
    saving = ["soul", "edit", agent.id, "--file", str(other), "--if-version", first]
    command = [sys.executable, "-m", "souveraine_cli", *saving, "--data-dir", str(stack.data_dir)]
    (tmp_path / "editor.py").write_text(f"import subprocess; subprocess.run({command!r}, check=True)")
    monkeypatch.setenv("VISUAL", f"{sys.executable} {tmp_path / 'editor.py'}")
    for refused in (stack.cli("soul", "edit", agent.id), stack.cli(*saving)):
        assert refused.returncode == 1 and ".json was not saved" in refused.stderr
        assert "changed" in refused.stderr
    assert [one["scope"] for one in http.get(path).json()["constraints"]] == ["*", "exec:bash"]


def test_the_audit_says_who_amended_what_and_who_resumed(new_stack, script):
    stack = new_stack()
    key = stack.create_key("maria", operator=True)
    maria, agent = stack.http(key), agent_with(stack.letta(key), script)
    who, base = f"maria ({maria.get('/v1/keys').json()[0]['id']})", f"/v1/agents/{agent.id}"

    def amend(*constraints, switches=()):
        known = len(entries(maria, agent))
        body = {"constraints": constraints, "killSwitches": switches}
        maria.put(f"{base}/constitution", json=body).raise_for_status()
        new = [e for e in entries(maria, agent)[known:] if e["action"] == "amend:constitution"]
        assert all(who in entry["evaluation"]["reason"] for entry in new)
        return " ".join(entry["evaluation"]["reason"] for entry in new)

    assert "removed deny write:memory/beliefs/*" in amend(ANYTHING, rule("deny", "exec:bash"))
    told = amend(ANYTHING, rule("deny", "exec:bash", "soft"), switches=[switch("memory_gb > 0", "pause")])
    assert "removed deny exec:bash" in told and "added soft deny exec:bash" in told
    assert "added pause when memory_gb > 0" in told and "allow *" not in told
    many = [rule("deny", f"net:host{number}.example") for number in range(120)]
    told = amend(*many)
    assert all(f"added deny {one['scope']}" in told for one in many)
    assert "no rule changed" in amend(*many)
    maria.post(f"{base}/resume").raise_for_status()
    assert entries(maria, agent)[-1]["evaluation"]["reason"] == f"Resumed by {who}"
    assert maria.get(f"{base}/audit/verify").json()["valid"]


@pytest.mark.parametrize("asked_by", ["rule", "tool"])
@pytest.mark.parametrize(
    ("answer", "allowed", "words"),
    [
        ({"approve": False, "reason": "Not now"}, False, "Denied by owner (no key): Not now"),
        ({"approve": True}, True, "Approved by owner (no key)"),
        (None, False, "Cancelled by owner (no key)"),
    ],
)
def test_the_audit_holds_a_persons_answer(
    stack, letta, http, agent, script, asked_by, answer, allowed, words
):
    if asked_by == "rule":
        put(stack, agent, ANYTHING, rule("require", "write:memory/*"))
    else:
        letta.agents.tools.update_approval("memory", agent_id=agent.id, body_requires_approval=True)
    script.then(NOTE)
    call_id = letta.agents.messages.create(agent.id, input="Go").messages[-1].tool_call.tool_call_id
    if answer:
        approvals = [{"type": "approval", "tool_call_id": call_id, **answer}]
        for _ in range(2):
            said = {"type": "approval", "approvals": approvals, "otid": "sent twice"}
            http.post(f"/v1/agents/{agent.id}/messages", json={"messages": [said]}).raise_for_status()
    else:
        letta.agents.messages.cancel(agent.id)
    (entry,) = [entry for entry in entries(http, agent) if entry["actor"] == "user"]
    assert (entry["action"], entry["evaluation"]["allowed"]) == ("tool:memory", allowed)
    assert words in entry["evaluation"]["reason"] and call_id in entry["evaluation"]["reason"]
    assert http.get(f"/v1/agents/{agent.id}/kill-switches").json()["metrics"]["denials_per_hour"] == 0
