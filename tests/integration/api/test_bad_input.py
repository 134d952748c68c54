import json

import pytest
from letta_client import APIStatusError, BadRequestError

from tests.support.chat import history, say, spoken, transcript
from tests.support.model import BreakOff, Call, Fail, Say

SEND = "/v1/agents/{agent}/messages"
MALFORMED = [
    ("POST", SEND, b"{", "JSON"),
    ("POST", SEND, b"\xff\xfe\xfd", "JSON"),
    ("POST", SEND, b"[" * 100_000, "nested"),
    ("POST", SEND, b'{"input": "x", "max_steps": 1e999}', "finite"),
    ("POST", SEND, [], "body"),
    ("POST", SEND, {}, "messages"),
    ("POST", SEND, {"input": ""}, "empty"),
    ("POST", SEND, {"input": "x", "max_steps": 0}, "max_steps"),
    ("POST", SEND, {"messages": [{"role": "wizard", "content": "x"}]}, "role"),
    ("POST", SEND, {"messages": [{"role": "user", "content": [{"type": "image"}]}]}, "source"),
    ("POST", SEND, {"messages": [{"type": "approval"}]}, "approv"),
    ("POST", SEND, {"messages": [{"role": "user", "content": "x", "otid": "a"}] * 2}, "otid"),
    ("POST", "/v1/agents", {"timezone": "../Mars"}, "timezone"),
    ("POST", "/v1/agents", {"context_window_limit": 2**70}, "context_window_limit"),
    ("POST", "/v1/agents", {"memory_blocks": [{"label": "../../x", "value": ""}]}, ".."),
    ("POST", "/v1/agents", {"memory_blocks": [{"label": "a"}, {"label": "a"}]}, "same label"),
    ("POST", "/v1/conversations", {}, "agent_id"),
    ("POST", "/v1/agents/{agent}/archival-memory", {"text": "x", "created_at": "0001-01-01"}, "year"),
    ("GET", "/v1/agents?limit=0", None, "limit"),
    ("GET", "/v1/agents?after=nothing", None, "cursor"),
    ("GET", "/v1/agents/a%00b", None, "NUL"),
    ("GET", "/v1/runs/run-1", None, "run-1"),
    ("GET", "/v1/nothing", None, "Not Found"),
]


def test_a_malformed_request_is_a_4xx_that_names_the_cause(http, agent):
    for method, path, body, cause in MALFORMED:
        content = body if isinstance(body, bytes | None) else json.dumps(body)
        headers = {"content-type": "application/json"}
        response = http.request(method, path.format(agent=agent.id), content=content, headers=headers)
        assert 400 <= response.status_code < 500, (path, body, response.text)
        assert cause in response.json()["detail"], (path, body)


def test_the_openapi_document_lists_the_routes(http):
    assert "post" in http.get("/openapi.json").json()["paths"]["/v1/conversations/{conversation_id}/messages"]


def test_any_text_survives_or_is_cleaned(letta, http, agent, script):
    def post(method, path, body):
        headers = {"content-type": "application/json"}
        url = f"/v1/agents/{agent.id}{path}"
        return http.request(method, url, content=json.dumps(body), headers=headers).raise_for_status().json()

    text = "---\ndata: [DONE]\r\n\n日本語 🙂 \u2028 a\0b \ud83d"
    cleaned = "---\ndata: [DONE]\r\n\n日本語 🙂 \u2028 a\ufffdb \ufffd"
    assert post("PATCH", "/core-memory/blocks/human", {"value": text})["value"] == cleaned
    assert post("PATCH", "", {"metadata": {text: text}})["metadata"] == {cleaned: cleaned}

    script.then(Call("Run", {}), Say(text), Say(text))
    asked = post("POST", "/messages", {"input": text, "client_tools": [{"name": "Run"}]})["messages"][0]
    result = {"tool_call_id": asked["tool_call"]["tool_call_id"], "status": "success", "tool_return": text}
    assert (
        post("POST", "/messages", {"messages": [{"approvals": [result]}]})["messages"][0]["tool_return"]
        == cleaned
    )
    assert transcript(letta, agent) == [("user", cleaned), ("assistant", cleaned)]
    assert (
        spoken(letta.agents.messages.create(agent.id, input="x", streaming=True, stream_tokens=True))
        == cleaned
    )


@pytest.mark.parametrize(
    ("failure", "stop_reason", "cause"),
    [
        (Fail(400, {"error": {"message": "No credit left"}}), "llm_api_error", "No credit left"),
        (Say(""), "invalid_llm_response", ""),
        (BreakOff("Half a"), "llm_api_error", ""),
    ],
)
def test_a_failing_provider_fails_the_run_and_the_next_is_answered(
    letta, agent, script, failure, stop_reason, cause
):
    script.then(failure)
    chunks = []
    with pytest.raises(APIStatusError, match=cause or None):
        chunks.extend(
            letta.agents.messages.create(agent.id, input="First", streaming=True, stream_tokens=True)
        )
    stop = next(chunk for chunk in chunks if chunk.message_type == "stop_reason")
    run = letta.runs.retrieve(stop.run_id)
    assert (run.status, run.stop_reason, stop.stop_reason) == ("failed", stop_reason, stop_reason)
    assert run.metadata["error"]["message"]
    assert say(letta, agent, "Second") == "OK."
    assert transcript(letta, agent) == [("user", "First"), ("user", "Second"), ("assistant", "OK.")]
    assert spoken(m for m in history(letta, agent, include_err=True) if m.is_err) == spoken(chunks)


def test_a_failure_in_json_tells_the_sdk_not_to_send_again(stack, agent, script):
    script.fallback = Fail(400, "Gone")
    with pytest.raises(APIStatusError, match="Gone"):
        say(stack.letta(max_retries=2), agent, "Once")
    assert transcript(stack.letta(), agent) == [("user", "Once")]


def test_a_fixed_prompt_past_the_window_names_both_numbers(letta, model_server):
    script = model_server.script(window=4096)
    agent = letta.agents.create(model=script.handle, system="word " * 6000)
    with pytest.raises(BadRequestError, match=r"about \d{4,} tokens.*window of 4096"):
        say(letta, agent, "Hi")
    letta.agents.update(agent.id, system="small")
    assert say(letta, agent, "Hi") == "OK."


@pytest.mark.parametrize("claimed_window", [3000, 100_000])
def test_an_overflowing_prompt_is_trimmed_and_the_history_stays_whole(letta, model_server, claimed_window):
    script = model_server.script(window=3000)
    script.listing = {}  # A limit above a window that the provider lists would not hold.
    switches = {"_souveraine": {"archivist_enabled": False}}
    agent = letta.agents.create(model=script.handle, context_window_limit=claimed_window, extra_body=switches)
    for n in range(12):
        script.then(Call("memory", {"command": "read", "path": "system/persona"}), Say("reply " * 100))
        say(letta, agent, f"Question {n} " + "word " * 100)
    assert say(letta, agent, "start " + "huge " * 20_000 + "end") == "OK."
    assert script.requests[-1].last.endswith("end")
    assert bool(script.refused) == (claimed_window > 3000)
    assert len(transcript(letta, agent)) == 26
