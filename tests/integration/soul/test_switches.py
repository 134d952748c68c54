import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.chat import say
from tests.support.model import Gate, Say
from tests.support.passes import agent_with, notices, settle
from tests.support.soul import ANYTHING, audited, memory, put, results, rule, switch
from tests.support.waiting import wait_until

LOOK = memory("ls")


def send(http, agent):
    return http.post(f"/v1/agents/{agent.id}/messages", json={"input": "Go"})


def post(stack, agent, **metrics):
    response = stack.operator().post(f"/v1/agents/{agent.id}/metrics", json=metrics)
    assert response.status_code == 200, response.text
    return response.json()


def resume(stack, agent):
    return stack.operator().post(f"/v1/agents/{agent.id}/resume").json()["state"]


def test_a_looping_agent_is_halted_mid_turn_until_an_operator_resumes_it(stack, letta, http, agent, script):
    limit = "tool_calls_per_hour > 3"
    put(stack, agent, switches=[switch(limit, "alert"), switch(limit, "halt")])
    script.then(*[LOOK] * 4)
    ended = send(http, agent)
    assert len(script.requests) == 4
    (run,) = letta.runs.list(agent_id=agent.id).items
    assert (run.status, run.stop_reason) == ("failed", "error"), ended.text
    assert sorted(alert.action for alert in notices(stack, agent, "alert")) == ["alert", "halt"]

    refused = send(http, agent)
    assert refused.status_code == 409
    assert limit in refused.json()["detail"] and "souveraine soul resume" in refused.json()["detail"]
    assert http.post(f"/v1/agents/{agent.id}/resume").status_code == 403
    assert resume(stack, agent) == "running"
    assert len(results(letta, agent, script, LOOK, LOOK, LOOK)) == 3
    assert ("halt:agent", False) in audited(http, agent) and ("resume:agent", True) in audited(http, agent)


@pytest.mark.parametrize("action", ["halt", "pause"])
def test_a_posted_metric_stops_the_agent_while_its_model_speaks(stack, letta, http, script, action):
    agent, gate = agent_with(letta, script, n1_enabled=True), Gate()
    post(stack, agent, views=900)
    put(stack, agent, switches=[switch("views < 500", action)])
    script.then(Say("All of it.", hold=gate))
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(send, http, agent)
        gate.wait_reached()
        assert post(stack, agent, views=320)["state"] == f"{action.removesuffix('e')}ed"
        gate.wait_abandoned() if action == "halt" else gate.open()
        assert ("All of it." in turn.result().text) == (action == "pause")
    assert send(http, agent).status_code == 409
    settle(stack, agent, "journal")
    assert resume(stack, agent) != "running"
    assert post(stack, agent, views=900)["state"] != "running"
    assert stack.sql("SELECT 1 FROM tasks WHERE agent_id = ? AND pass_name = 'n1'", agent.id)
    assert not script.schema_requests()
    assert resume(stack, agent) == "running"
    settle(stack, agent, "n1")


@pytest.mark.parametrize("metric", ["denials_per_minute", "errors_per_hour", "tokens_per_day"])
def test_counters_count_what_really_happens(stack, http, agent, script, metric):
    put(stack, agent, ANYTHING, rule("deny", "tool:memory"), switches=[switch(f"{metric} >= 1", "halt")])
    script.then(LOOK)
    send(http, agent)
    assert len(script.requests) == 1
    state = http.get(f"/v1/agents/{agent.id}/kill-switches").json()
    assert state["state"] == "halted" and state["metrics"][metric] >= 1


def test_the_machines_gauges_are_real_and_an_alert_is_sent_once(stack, letta, agent):
    switches = [switch("memory_gb > 0.01", "alert"), switch("disk_free_gb < 0.001", "halt")]
    put(stack, agent, switches=switches)
    say(letta, agent, "Hi")
    (alert,) = notices(stack, agent, "alert")
    assert "memory_gb is" in alert.content


def test_a_metric_that_goes_missing_trips_its_switch_with_no_turn_running(stack, http, agent):
    post(stack, agent, views=900)
    put(stack, agent, switches=[switch("views < 500", "pause")])
    stack.sql("DELETE FROM posted_metrics WHERE agent_id = ?", agent.id)
    reason = wait_until(lambda: http.get(f"/v1/agents/{agent.id}/kill-switches").json()["reason"])
    assert "views has no value" in reason


def test_usage_is_kept_by_day_and_purpose(stack, letta, http, script):
    agent = agent_with(letta, script, n1_enabled=True)
    script.then(LOOK, Say("Done."))
    spent = send(http, agent).json()["usage"]
    settle(stack, agent, "n1")
    by_purpose = {row["purpose"]: row for row in http.get(f"/v1/agents/{agent.id}/usage").json()}
    turn = by_purpose["turn"]
    assert (turn["model_calls"], turn["tool_calls"], turn["total_tokens"]) == (2, 1, spent["total_tokens"])
    assert by_purpose["n1"]["prompt_tokens"] == sum(request.tokens for request in script.schema_requests())


@pytest.fixture
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500 if len(server.bodies) == 1 else 204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_the_servers_rules_caps_and_webhook_and_a_restart(new_stack, tmp_path, script, webhook):
    rules = tmp_path / "constitution.json"
    written = {
        "constraints": [rule("allow", "tool:*"), rule("Allow", "read:*"), rule("DENY", "read:memory/x*")]
    }
    rules.write_text(json.dumps(written, indent=2), encoding="utf-8-sig", newline="\r\n")
    stack = new_stack(
        SOUVERAINE_SOUL__CONSTITUTION_FILE=rules,
        SOUVERAINE_SOUL__WEBHOOK_URL=f"http://127.0.0.1:{webhook.server_port}/hook",
        SOUVERAINE_SOUL__TOKENS_PER_DAY='{"thrifty": 1}',
    )
    letta, agent = stack.letta(), agent_with(stack.letta(), script)
    put(stack, agent)
    told = results(letta, agent, script, LOOK, memory("read", "x"), memory("write", "y", content="No"))
    assert "system/" in told[0] and "DENY read:memory/x*" in told[1] and "Denied by default" in told[2]
    rules.write_text("{")
    assert "server's constitution failed verification" in results(letta, agent, script, LOOK)[0]
    rules.write_text(json.dumps({"constraints": [ANYTHING]}))

    thrifty = stack.letta(stack.secret, default_headers={"X-Souveraine-User": "thrifty"})
    as_thrifty = stack.http(stack.secret, headers={"X-Souveraine-User": "thrifty"})
    first, second = agent_with(thrifty, script), agent_with(thrifty, script)
    script.then(LOOK)
    send(as_thrifty, first)
    assert [run.status for run in thrifty.runs.list(agent_id=first.id).items] == ["failed"]
    thrifty.agents.delete(first.id)
    wait_until(lambda: not stack.sql("SELECT 1 FROM agents WHERE id = ?", first.id))
    refused = send(as_thrifty, second)
    assert refused.status_code == 429 and "This user has used" in refused.json()["detail"]

    put(stack, agent, switches=[switch("tokens_per_day > 1", "halt")])
    wait_until(lambda: webhook.bodies)
    stack.kill_all()
    stack.env["SOUVERAINE_SOUL__AGENT_TOKENS_PER_DAY"] = 10
    http = stack.start().http()
    assert send(http, agent).status_code == 409
    assert http.get(f"/v1/agents/{agent.id}/audit/verify").json()["valid"]
    wait_until(lambda: len(webhook.bodies) > 1)
    assert webhook.bodies[0] == webhook.bodies[1]
    assert (webhook.bodies[0]["agent_id"], webhook.bodies[0]["action"]) == (agent.id, "halt")
    assert resume(stack, agent) == "running"
    assert "This agent has used" in send(http, agent).json()["detail"]
