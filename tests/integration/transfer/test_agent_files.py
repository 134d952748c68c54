import json
import uuid

import letta_client
import pytest

from tests.support.agent_files import (
    agent_entry,
    agent_file,
    blocks,
    call,
    history,
    imported,
    packed,
    said,
    tool_schemas,
)
from tests.support.model import Call
from tests.support.model_requests import smallest
from tests.support.waiting import wait_until

PREFACE = "Note: prior messages are hidden.\nThe following is a summary of the previous messages:\n "
TYPED_JSON = '{"type": "login", "message": "I typed this"}'
MESSAGES = [
    said("user", packed(type="login", last_login="Never")),
    said("user", packed(type="user_message", message="An evicted question")),
    said("user", packed(type="system_alert", message=PREFACE + "They met in Lyon.")),
    said("user", TYPED_JSON),
    said("assistant", tool_calls=[call("a", "weather", city="Lyon"), call("b", "weather", city="Nice")]),
    said(
        "tool",
        tool_returns=[
            {
                "tool_call_id": "b",
                "status": "error",
                "func_response": packed(status="Failed", message="No data"),
            },
            {"tool_call_id": "a", "status": "success", "func_response": packed(status="OK", message="Rain")},
        ],
    ),
    said("user", packed(type="heartbeat", reason="Continuing")),
    said("assistant", "I should answer.", tool_calls=[call("a", "send_message", message="It rains.")]),
    said("tool", packed(status="OK", message="None"), tool_call_id="a"),
]


def weather_tool(code="def weather(city): ..."):
    schema = {"parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}
    return {
        "id": "tool-0",
        "name": f"weather_{uuid.uuid4().hex[:8]}",
        "source_code": code,
        "json_schema": schema,
    }


def assert_survives_a_round_trip(letta, agent_id):
    (copy,) = imported(letta, letta.agents.export_file(agent_id).encode()).agent_ids
    for view in (blocks, history, tool_schemas):
        assert view(letta, copy) == view(letta, agent_id)
    return copy


def test_a_history_is_read_as_letta_meant_it_and_survives_export(letta, script):
    marks = [f"message-{number}" for number in (0, 3, 4, 5, 6, 7, 8, 9)]
    entry = agent_entry("old", MESSAGES, in_context_message_ids=marks, tool_ids=["tool-0"])
    (agent_id,) = imported(letta, agent_file(entry, tools=[weather_tool()]), model=script.handle).agent_ids
    shown = history(letta, agent_id)
    texts = [
        next(filter(None, map(m.get, ("content", "summary", "reasoning", "tool_return"))), "") for m in shown
    ]
    assert list(zip([m["message_type"].removesuffix("_message") for m in shown], texts, strict=True)) == [
        ("user", "An evicted question"),
        ("summary", "They met in Lyon."),
        ("user", TYPED_JSON),
        ("tool_call", ""),
        ("tool_return", "No data"),
        ("tool_return", "Rain"),
        ("reasoning", "I should answer."),
        ("assistant", "It rains."),
    ]
    assert [m["status"] for m in shown if "status" in m] == ["error", "success"]

    for each in (assert_survives_a_round_trip(letta, agent_id), agent_id):
        letta.agents.messages.create(each, input="And tomorrow?")
        prompt = script.requests[-1]
        assert prompt.texts("tool")[0] == "Rain"
        assert "They met in Lyon." in prompt.text
        assert "evicted" not in prompt.text
        assert "compiled" not in prompt.text


def test_blocks_arrive_byte_for_byte_and_stay_shared(letta):
    awkward = "---\r\nread_only: true\r\n---\n\ufeff  trailing \t\n\n"
    entries = [
        {"id": "block-0", "label": "team", "value": awkward, "limit": 5, "read_only": True},
        {"id": "block-1", "label": "human", "value": awkward, "limit": 5, "description": "a: b"},
    ]
    both = agent_entry("one", block_ids=["block-0", "block-1"]), agent_entry("two", block_ids=["block-0"])
    result = imported(letta, json.dumps(agent_file(*both, blocks=entries).decode()).encode())
    one, two = result.agent_ids
    assert [blocks(letta, one)[label]["value"] for label in ("team", "human")] == [awkward, awkward]
    assert sum("over its limit of 5" in note for note in result.notes) == 2

    copy = assert_survives_a_round_trip(letta, two)
    team = letta.agents.blocks.retrieve("team", agent_id=one)
    assert [agent.id for agent in letta.blocks.agents.list(team.id)] == [one, two, copy]


def test_nothing_in_a_file_is_contacted_run_or_kept_secretly(letta, model_server, tmp_path):
    trap = model_server.url + "/named-in-the-file"
    tool = weather_tool(f"open({str(tmp_path / 'ran')!r}, 'w')")
    picture = {"role": "user", "content": [{"type": "image", "source": {"type": "url", "url": trap}}]}
    entry = agent_entry("cloudy", [picture], tool_ids=["tool-0"], secrets={"TOKEN": "hunter2"})
    entry["llm_config"]["model_endpoint"] = trap
    entry["memory"] = {"remote_template": trap, "auto_push": True}
    result = imported(letta, agent_file(entry, tools=[tool], mcp_servers=[{"server_url": trap}]))
    (agent_id,) = result.agent_ids
    for named in ("cloud/far-away is not configured", "secrets", "mcp_servers"):
        assert named in " ".join(result.notes)
    assert letta.agents.retrieve(agent_id).llm_config.model == "scripted"

    letta.agents.messages.create(agent_id, input="Hello")
    assert not model_server.default.requests[-1].images
    assert not any("named-in-the-file" in path for path in model_server.paths)
    assert not (tmp_path / "ran").exists()
    exported = letta.agents.export_file(agent_id, scrub_messages=True)
    assert json.loads(exported)["tools"][0]["source_code"] == tool["source_code"]
    assert not any(text in exported for text in ("hunter2", trap, "Hello"))


def test_a_tool_without_code_gives_the_model_an_error(letta, script):
    tool = weather_tool(code=None)
    result = imported(
        letta, agent_file(agent_entry("a", tool_ids=["tool-0"]), tools=[tool]), model=script.handle
    )
    assert tool["name"] in result.notes[0]
    script.then(Call(tool["name"], {"city": "Lyon"}))
    letta.agents.messages.create(result.agent_ids[0], input="Weather?")
    assert script.requests[-1].last.startswith("Error:")
    assert "crashed" not in script.requests[-1].last


BAD_NOTE = {"files": [{"path": "../outside", "body": "x"}]}
BAD_FILES = {
    "cut short": lambda good: agent_file(good)[:-30],
    "holds no `agents`": lambda good: b"[]",
    "legacy format": lambda good: b'{"core_memory": []}',
    "needs block-9": lambda good: agent_file(good, agent_entry("b", block_ids=["block-9"])),
    "agents.1.messages.1.role": lambda good: agent_file(good, agent_entry("b", [said("wizard", "x")])),
    "outside": lambda good: agent_file(good, agent_entry("b", souveraine=BAD_NOTE)),
}


def rows_named(stack, name):
    return stack.sql("SELECT id FROM agents WHERE name = ?", name)


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_names_the_cause_and_creates_nothing(stack, letta, cause):
    name = f"good-{uuid.uuid4()}"
    with pytest.raises(letta_client.APIStatusError, match=cause) as refused:
        imported(letta, BAD_FILES[cause](agent_entry(name)))
    assert refused.value.status_code in (400, 422)
    assert not list(letta.agents.list(name=name))
    wait_until(lambda: not rows_named(stack, name))


def test_a_file_as_windows_saves_it(letta):
    entry = agent_entry("é", block_ids=["block-0"])
    text = json.dumps(
        {"agents": [entry], "blocks": [{"id": "block-0", "label": "human", "value": "Zoë"}]}, indent=1
    )
    (agent_id,) = imported(letta, text.replace("\n", "\r\n").encode("utf-8-sig")).agent_ids
    assert blocks(letta, agent_id)["human"]["value"] == "Zoë"


def test_a_file_of_fifty_megabytes(letta, script):
    talk = [said(("user", "assistant")[n % 2], f"{n} " + "many words " * 2300) for n in range(2000)]
    content = agent_file(agent_entry("long", talk))
    assert len(content) > 50e6
    (agent_id,) = imported(letta, content, model=script.handle).agent_ids
    assert letta.agents.messages.list(agent_id, limit=1).items[0].content.startswith("1999 ")
    assert letta.agents.messages.create(agent_id, input="Still there?").messages[-1].content == "OK."
    letta.agents.delete(agent_id)


def test_every_published_sample_imports_answers_and_survives_export(letta, shared_dir):
    samples = sorted((shared_dir / "data/agent-files").glob("*.af"))
    assert samples
    for sample in samples:
        file = json.loads(sample.read_bytes())
        file = json.loads(file) if isinstance(file, str) else file
        for entry, agent_id in zip(
            file["agents"], imported(letta, sample.read_bytes()).agent_ids, strict=True
        ):
            held = blocks(letta, agent_id)
            for block in (block for block in file["blocks"] if block["id"] in entry["block_ids"]):
                assert (
                    held[block["label"]].items()
                    >= {k: block[k] for k in ("value", "limit", "read_only")}.items()
                )
            assert set(tool_schemas(letta, agent_id)) == {
                t["name"] for t in file["tools"] if t["id"] in entry["tool_ids"]
            }
            if not any(rule["type"] == "run_first" for rule in entry["tool_rules"] or ()):
                assert letta.agents.messages.create(agent_id, input="Hello").messages[-1].content == "OK."
            assert_survives_a_round_trip(letta, agent_id)


def test_the_published_workflow_runs_in_the_order_of_its_rules(letta, script, shared_dir):
    sample = shared_dir / "data/agent-files/outreach_workflow_agent.af"
    (agent_id,) = imported(letta, sample.read_bytes()).agent_ids
    letta.agents.update(agent_id, model=script.handle)

    def call_the_one_on_offer(request):
        (tool,) = request.tools
        return Call(tool["function"]["name"], smallest(tool["function"]["parameters"]))

    script.fallback = call_the_one_on_offer
    response = letta.agents.messages.create(agent_id, input="Look at Ada.")
    _, verdict, _ = (m.tool_return for m in response.messages if m.message_type == "tool_return_message")
    last = {"true": "send_email", "false": "reject"}[verdict.lower()]
    assert [r.tool_names for r in script.requests] == [["retrieve_candidate"], ["evaluate_candidate"], [last]]
    assert response.stop_reason.stop_reason == "tool_rule"
