import re
import shlex
import uuid

from tests.support.soul import ANYTHING, switch


def test_an_operator_sees_and_resumes_any_users_stopped_agent(stack, letta, http, script):
    agent, user = letta.agents.create(model=script.handle), http.get("/v1/caller").json()["user"]
    base, name = f"/v1/agents/{agent.id}", f"operator {uuid.uuid4()}"
    for_user = stack.http(stack.secret, headers={"X-Souveraine-User": user})
    operator, stranger = (
        stack.http(stack.operator().post("/v1/keys", json=body).json()["key"])
        for body in ({"user": name, "operator": True}, {"user": name})
    )

    def pause():
        for_user.post(f"{base}/metrics", json={"views": 9}).raise_for_status()
        body = {"constraints": [ANYTHING], "killSwitches": [switch("views > 5", "pause")]}
        for_user.put(f"{base}/constitution", json=body).raise_for_status()
        for_user.post(f"{base}/metrics", json={"views": 0}).raise_for_status()

    def listed():
        found = operator.get("/v1/stopped-agents").raise_for_status().json()
        return [(one["user"], one["state"]) for one in found if one["id"] == agent.id]

    def run_the_command_in(text, *more):
        return stack.cli(*shlex.split(re.search("`souveraine (.*?)`", text)[1]), *more)

    assert listed() == [] and operator.post(f"{base}/resume").status_code == 404
    pause()
    assert listed() == [(user, "paused")]
    assert operator.get(f"{base}/kill-switches").json()["state"] == "paused"
    assert [operator.get(path).status_code for path in (base, f"{base}/messages")] == [404, 404]
    assert [one.post(f"{base}/resume").status_code for one in (http, stranger)] == [403, 404]
    assert stranger.get("/v1/stopped-agents").status_code == 403
    assert operator.post(f"{base}/resume").json()["state"] == "running" and listed() == []
    assert name in http.get(f"{base}/audit").json()[0]["evaluation"]["reason"]

    pause()
    refused = http.post(f"{base}/messages", json={"input": "Hello?"}).json()["detail"]
    assert run_the_command_in(refused).stdout == "The agent is running.\n"

    stack.sql("DELETE FROM constitutions WHERE agent_id = ?", agent.id)
    (rules := stack.data_dir / "rules.json").write_text('{"constraints": []}')
    broken = http.get(f"{base}/constitution").json()["detail"]
    assert run_the_command_in(broken, "--file", str(rules)).returncode == 0
