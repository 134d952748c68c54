"""Letta's Agent SDK, unchanged. With its remote backend it contacts only the address that it is given."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support import soul
from tests.support.model import Call, Calls, Gate, Json, Say
from tests.support.typescript import cached, needs_npm, recent_node

SDK = "@letta-ai/letta-agent-sdk@0.8.91"
pytestmark = [needs_npm, pytest.mark.timeout(900)]


@pytest.fixture
def run(stack, script, tmp_path):
    def run(name):
        program = Path(__file__).with_name("agent_sdk.mjs")
        env = {"HOME": str(tmp_path), "SDK_FOLDER": str(cached(SDK)), "LETTA_BASE_URL": stack.url}
        command = [recent_node() / "node", program, name, stack.url, f"default/{script.handle}"]
        ran = subprocess.run(command, env=env, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr[-3000:]
        return json.loads(ran.stdout)

    return run


def test_it_creates_streams_resumes_approves_runs_a_tool_and_aborts(run, script):
    script.then(
        Say("Good morning."),
        Calls([soul.memory("ls"), Call("weather", {"city": "Lyon"})]),
        Say("Both worked."),
        Say("Half of it.", hold=Gate(), after=1),
        Say("First."),
        Say("Second."),
    )
    seen = run("conversation")
    assert "".join(seen["streamed"]["chunks"]) == seen["streamed"]["result"] == "Good morning."
    assert "A gardener." in script.requests[0].system
    assert seen["history"] == ["Hello", "Good morning."]
    assert (seen["mode"], seen["asked"]) == ("strict", ["memory", "weather"])
    assert (seen["tools"]["success"], seen["tools"]["result"]) == (True, "Both worked.")
    assert "Sunny in Lyon" in seen["tools"]["results"]
    assert (seen["aborted"]["errorCode"], seen["aborted"]["chunks"]) == ("interrupted", ["Half"])
    assert [(one["result"], one.get("origin")) for one in seen["queued"]] == [
        ("First.", None),
        ("Second.", None),
    ]


def test_a_query_needs_no_agent_and_can_answer_in_json(run, http, script):
    # The SDK asks for JSON only from a model that the server has listed, and otherwise offers a tool.
    script.then(Say("Eight."), Call("StructuredOutput", {"n": 8})).on_schema(
        "response_schema", Json({"n": 8})
    )
    seen = run("query")
    assert (seen["first"]["result"], seen["first"]["agentId"]) == ("Eight.", None)
    assert seen["second"]["structuredOutput"] == {"n": 8}
    second = [*script.requests, *script.schema_requests("response_schema")][1]
    assert "You count things." in second.system
    assert "spider" in second.text
    assert http.get("/v1/agents", params={"name": "Queries"}).json() == []


def test_the_calls_of_letta_acp_complete_a_turn(run, script):
    script.then(Call("write_via_editor", {"city": "Lyon"}), Say("Edited."))
    seen = run("editor")
    assert (seen["asked"], seen["prompt"]["results"]) == (["write_via_editor"], ["Wrote about Lyon"])
    assert (seen["prompt"]["result"], seen["command"]["success"]) == ("Edited.", True)


def test_the_calls_of_the_oss_ui_complete_a_turn(run, script):
    script.then(Say("Hello."))
    seen = run("desktop")
    assert seen["agent"]["model"].endswith("/scripted")
    assert (seen["reply"]["result"], seen["titles"], seen["otid"]) == ("Hello.", ["Beans"], "first")
