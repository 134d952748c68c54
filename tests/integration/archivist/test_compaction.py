import json

import letta_client
import pytest

from tests.support.archivist import ARCHIVED, archiving, chatter, context, digest
from tests.support.facts import adds_all
from tests.support.model import Call, Fail, Gate, Raw, Say, chunk
from tests.support.passes import drafted, failures, memory_files, notices, say, settle
from tests.support.waiting import wait_until


def stored(letta, agent, *kinds):
    every = letta.agents.messages.list(agent.id, limit=1000, order="asc")
    return [message for message in every if message.message_type in kinds]


def test_facts_are_saved_and_the_synthesis_replaces_older_context(stack, letta, http, script):
    script.on_schema("n100", digest(facts=["Ada keeps bees."])).on_schema("facts", adds_all)
    agent = archiving(letta, script, chatter(40), 4096)
    pressure = context(http, agent)["pressure"]
    assert pressure > 0.7
    say(letta, agent, "Hello")
    settle(stack, agent, "n100")
    settle(stack, agent, "facts")

    ((path, text),) = memory_files(stack, agent, ARCHIVED).items()
    (notice,) = notices(stack, agent, "synthesis")
    assert (notice.path, notice.synthesis) == (path, text) == (path, "They chatted about the garden.")
    assert notice.pressure >= pressure
    say(letta, agent, "And now?")
    prompt = script.requests[-1]
    assert "Ada keeps bees." in prompt.text
    assert text in prompt.text
    assert "<0000>" not in prompt.text
    assert "<0039>" in prompt.text
    assert len(stored(letta, agent, "user_message", "assistant_message")) == 44

    overview = context(http, agent)
    assert overview["summary_memory"] == text
    assert overview["num_messages"] == len(overview["messages"]) + 1
    parts = sum(tokens for name, tokens in overview.items() if name.startswith("num_tokens_"))
    assert parts == overview["context_window_size_current"] == overview["pressure"] * 4096
    assert prompt.tokens <= parts < 0.7 * 4096


def test_a_small_eviction_keeps_the_rest(stack, letta, http, script):
    fields = {"compaction_settings": {"sliding_window_percentage": 0.15}}
    agent = archiving(letta, script, chatter(100), fields=fields)
    switches = {"archivist_threshold": context(http, agent)["pressure"]}
    letta.agents.update(agent.id, extra_body={"_souveraine": switches})
    say(letta, agent, "Hello")
    settle(stack, agent, "n100")
    say(letta, agent, "Again")
    kept = [n for n in range(100) if f"<{n:04}>" in script.requests[-1].text]
    assert 82 <= len(kept) <= 86
    assert kept == list(range(100 - len(kept), 100))
    assert len(stored(letta, agent, "user_message", "assistant_message")) == 104


def test_a_backlog_is_summarised_in_pieces_that_fit_the_summariser(stack, letta, http, model_server):
    script = model_server.script(window=4096).on_schema("n100", digest())
    agent = archiving(letta, script, chatter(300, words=120), 8192, archivist_enabled=False)
    result = letta.agents.messages.compact(agent.id)
    assert 300 == result.num_messages_before > result.num_messages_after
    settle(stack, agent, "n100")
    assert script.refused == []
    assert len(memory_files(stack, agent, ARCHIVED)) > 1
    overview = context(http, agent)
    assert overview["pressure"] < 0.7
    seen = str(overview["messages"]) + "".join(request.last for request in script.schema_requests("n100"))
    assert all(seen.count(f"<{n:04}>") == 1 for n in range(300))
    say(letta, agent, "Still there?")


def test_usage_from_before_a_compaction_sets_off_no_second_one(stack, letta, script):
    agent = archiving(letta, script, chatter(40), 4096)
    usage = {"choices": [], "usage": {"prompt_tokens": 184_000, "completion_tokens": 1}}
    script.then(Raw([chunk(content="Hi."), chunk("stop"), usage, "data: [DONE]\n\n"]))
    for text in ("Hello", "Again"):
        say(letta, agent, text)
        settle(stack, agent, "n100")
        assert len(script.schema_requests("n100")) == 1


@pytest.mark.parametrize(
    "nothing",
    [
        Raw([chunk(content=None), chunk("stop")]),
        Say(""),
        Say("", reasoning="Let me think."),
        digest("  "),
    ],
)
def test_an_empty_summary_is_never_saved(stack, letta, http, script, nothing):
    script.on_schema("n100", nothing)
    agent = archiving(letta, script, chatter(10))
    with pytest.raises(letta_client.APIStatusError, match="was not compacted"):
        letta.agents.messages.compact(agent.id)
    assert len(script.schema_requests("n100")) <= 3
    assert context(http, agent)["num_messages"] == 10
    assert not memory_files(stack, agent, ARCHIVED)
    assert not stored(letta, agent, "summary_message")


def test_a_failing_pass_rests_and_does_not_hold_up_a_request(stack, letta, script):
    script.on_schema("n100", Fail(400))
    agent = archiving(letta, script, chatter(40), 4096)
    say(letta, agent, "Hello")
    wait_until(lambda: failures(stack, agent, "n100"))
    say(letta, agent, "Again")
    result = letta.agents.messages.compact(agent.id, extra_body={"strategy": "sliding_reflect"})
    assert result.num_messages_after < result.num_messages_before == 44
    assert not stored(letta, agent, "summary_message")


def test_a_summariser_that_keeps_refusing_gets_smaller_pieces(stack, model_server):
    script = model_server.script(window=4096)
    script.on_schema("n100", lambda request: Fail(400) if request.tokens > 1200 else digest())
    agent = archiving(stack.letta(), script, chatter(60))
    say(stack.letta(), agent, "Hello")
    settle(stack, agent, "n100")
    assert len(memory_files(stack, agent, ARCHIVED)) == 1


def test_what_arrives_during_a_slow_summary_stays_once(stack, letta, script):
    gate = Gate()
    script.on_schema("n100", digest(hold=gate))
    agent = archiving(letta, script, chatter(40), 4096)
    say(letta, agent, "the code is 4417")
    gate.wait_reached()
    say(letta, agent, "the door is green")
    gate.open()
    settle(stack, agent, "n100")
    say(letta, agent, "Well?")
    prompt = script.requests[-1].text
    assert [prompt.count(text) for text in ("code is 4417", "door is green", "the garden")] == [1, 1, 1]
    assert len(memory_files(stack, agent, ARCHIVED)) == 1


def test_a_summary_waits_for_a_pending_approval(stack, letta, http, script):
    gate = Gate()
    script.on_schema("n100", digest(hold=gate), digest("Another answer."))
    agent = archiving(letta, script, chatter(40), 4096)
    say(letta, agent, "Hello")
    gate.wait_reached()
    script.then(Call("ask", id="call-1"))
    letta.agents.messages.create(agent.id, input="Ask them.", client_tools=[{"name": "ask"}])
    gate.open()
    settle(stack, agent, "n100")
    assert context(http, agent)["summary_memory"] is None
    assert "the garden" in drafted(stack, agent)
    with pytest.raises(letta_client.ConflictError, match="waiting for approval"):
        letta.agents.messages.compact(agent.id)

    result = {"type": "tool", "tool_call_id": "call-1", "tool_return": "fine", "status": "success"}
    letta.agents.messages.create(agent.id, messages=[{"type": "approval", "approvals": [result]}])
    settle(stack, agent, "n100")
    assert [context(http, agent)["summary_memory"]] == list(memory_files(stack, agent, ARCHIVED).values())


def test_a_fixed_prompt_over_the_threshold_makes_no_loop(stack, letta, http, script):
    blocks = {"memory_blocks": [{"label": "persona", "value": "word " * 3000}]}
    agent = archiving(letta, script, [], 8192, blocks, archivist_threshold=0.5)
    assert context(http, agent)["pressure"] > 0.5
    for number in range(8):
        say(letta, agent, f"remark {number}")
    settle(stack, agent, "n100")
    assert not script.schema_requests("n100")


def test_the_agent_can_compact_without_a_model(stack, letta, script):
    agent = archiving(letta, script, chatter(20), archivist_enabled=False)
    compact = [Call("memory", {"command": "compact", "strategy": s}) for s in ("shred", "sliding-window")]
    script.then(*compact)
    say(letta, agent, "Make room.")
    assert "Input should be 'summary'" in script.requests[1].last
    settle(stack, agent, "n100")
    say(letta, agent, "Better?")
    assert "<0000>" not in script.requests[-1].text
    assert not script.schema_requests("n100")


def test_an_agents_own_strategy_blanks_old_results_in_prompts_only(letta, script):
    agent = archiving(letta, script, [], archivist_strategy="microcompact")
    script.then(*[Call("memory", {"command": "status", "path": f"{n}"}) for n in range(7)])
    say(letta, agent, "Look.")
    letta.agents.messages.compact(agent.id)
    say(letta, agent, "Thanks.")
    assert ["Last commit" in text for text in script.requests[-1].texts("tool")] == [False] * 2 + [True] * 5
    assert all("Last commit" in m.tool_return for m in stored(letta, agent, "tool_return_message"))


def test_a_conversation_is_compacted_apart_from_the_others(letta, http, script):
    agent = archiving(letta, script, chatter(4))
    conversation = letta.conversations.create(agent_id=agent.id)
    assert letta.conversations.messages.compact(conversation.id).num_messages_after == 0
    for text in ("one", "two", "three"):
        list(letta.conversations.messages.create(conversation.id, input=text))
    result = letta.conversations.messages.compact(conversation.id, compaction_settings={"mode": "all"})
    assert (result.num_messages_before, result.num_messages_after) == (6, 3)
    assert context(http, agent)["num_messages"] == 4

    stranger = letta.agents.create(model=script.handle)
    wanted = {"conversation_id": conversation.id}
    assert http.get(f"/v1/agents/{agent.id}/context", params=wanted).json()["num_messages"] == 3
    assert http.get(f"/v1/agents/{stranger.id}/context", params=wanted).status_code == 404
    assert http.post(f"/v1/agents/{agent.id}/summarize", json={"strategy": "shred"}).status_code == 422


def test_a_deleted_conversation_takes_its_syntheses_with_it(stack, letta, http, script):
    script.on_schema("n100", digest("About walnuts."), digest("About quinces."))
    agent = archiving(letta, script, chatter(10))
    letta.agents.messages.compact(agent.id)
    conversation = letta.conversations.create(agent_id=agent.id)
    for text in ("one", "two", "three"):
        list(letta.conversations.messages.create(conversation.id, input=text))
    letta.conversations.messages.compact(conversation.id)

    def found():
        return str(letta.agents.passages.search(agent.id, query="quinces"))

    wait_until(lambda: "About quinces" in found())
    letta.conversations.delete(conversation.id)
    wait_until(lambda: "About quinces" not in found())
    assert list(memory_files(stack, agent, ARCHIVED).values()) == ["About walnuts."]


@pytest.mark.timeout(600)
def test_three_hundred_turns_with_tool_calls_in_a_small_window(stack, letta, model_server):
    script = model_server.script(window=4096)
    look = Call("memory", {"command": "read", "path": "system/persona"})
    script.fallback = lambda request: Say("Read it.") if request.messages[-1]["role"] == "tool" else look
    script.on_schema(
        "n100", lambda r: digest("much " * 900, [f"Fact {len(script.schema_requests())} holds."])
    )
    persona = {"memory_blocks": [{"label": "persona", "value": "I am Quill, keeper of lists."}]}
    agent = archiving(letta, script, [], fields=persona, reflection_enabled=True)
    for number in range(300):
        say(letta, agent, f"remark {number}")
    for name in ("n25", "n100"):
        settle(stack, agent, name)
    assert script.refused == []
    assert all("I am Quill" in request.system for request in script.requests)
    assert [m.content for m in stored(letta, agent, "user_message")] == [f"remark {n}" for n in range(300)]
    assert len(memory_files(stack, agent, "archive/reflection_")) == 12
    assert 10 < len(notices(stack, agent, "synthesis")) < 100


def test_the_command_line_compacts(stack, letta, http, script):
    agent = archiving(letta, script, chatter(20))
    done = stack.cli("memory", "compact", agent.id, "--strategy", "sliding-window")
    assert "20 before, 10 now" in done.stdout, done.stderr
    assert context(http, agent)["num_messages"] == 10


def test_a_stream_tells_of_a_compaction_only_when_asked(letta, http, script):
    agent = archiving(letta, script, chatter(20), sensorium_bandwidth="minimal")
    letta.agents.messages.compact(agent.id)
    letta.agents.messages.compact(agent.id, extra_body={"strategy": "sliding_window"})

    def told(**options):
        # Not through the SDK, whose strict mode knows neither type in a stream.
        body = {"input": "Hello", "streaming": True, **options}
        lines = http.post(f"/v1/agents/{agent.id}/messages", json=body).raise_for_status().iter_lines()
        frames = [json.loads(line.removeprefix("data:")) for line in lines if line.startswith("data: {")]
        return [frame for frame in frames if frame["message_type"] in ("summary_message", "event_message")]

    assert not told()
    event, summary, *without_a_summary = told(include_compaction_messages=True)
    assert [frame["message_type"] for frame in without_a_summary] == ["event_message", "summary_message"]
    assert [summary["id"]] == [message.id for message in stored(letta, agent, "summary_message")]
    assert event["event_type"] == "compaction"


def test_a_smaller_model_sets_the_size_only_once_it_is_chosen_twice(stack, letta, script, model_server):
    small = model_server.script(window=4096).on_schema("n100", digest())
    agent = archiving(letta, script.on_schema("n100", digest()), chatter(80))
    small.then(Call("Read", {}))
    choices = {"override_model": small.handle, "client_tools": [{"name": "Read"}]}
    call = letta.agents.messages.create(agent.id, input="A quick one", **choices).messages[-1].tool_call
    result = {"type": "tool", "tool_call_id": call.tool_call_id, "tool_return": "ok", "status": "success"}
    letta.agents.messages.create(agent.id, messages=[{"type": "approval", "approvals": [result]}], **choices)
    settle(stack, agent, "n100")
    assert not memory_files(stack, agent, ARCHIVED)
    letta.agents.messages.create(agent.id, input="And another", override_model=small.handle)
    settle(stack, agent, "n100")
    assert memory_files(stack, agent, ARCHIVED)
