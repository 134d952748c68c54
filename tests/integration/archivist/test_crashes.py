"""Both passes, killed while the model thinks and again between their writes."""

import shutil

import psutil

from tests.support.archivist import digest
from tests.support.facts import adds_all, texts
from tests.support.model import Gate, Json
from tests.support.passes import agent_with, drafted, memory_files, notices, say, settle
from tests.support.waiting import wait_until

HISTORY = [{"role": role, "content": "word " * 40} for role in ("user", "assistant") * 20]


def answer_with(script, text, hold=None):
    script.on_schema("n25", Json(dict.fromkeys(["fold", "chain", "flame", "anchor"], text), hold))
    script.on_schema("n100", digest(text, [f"A fact of the {text}"], hold)).on_schema("facts", adds_all)


def both_thinking(stack, script):
    gate = Gate()
    answer_with(script, "first answer", gate)
    fields = {"initial_message_sequence": HISTORY, "context_window_limit": 4096}
    switches = {"archivist_enabled": True, "reflection_enabled": True, "reflection_interval": 1}
    agent = agent_with(stack.letta(), script, fields, **switches)
    say(stack.letta(), agent, "Hello")
    gate.wait_reached(count=2)
    return agent, gate


def assert_done_once(stack, agent, text):
    for name in ("n25", "n100", "facts"):
        settle(stack, agent, name)
    (reflection,), (synthesis,) = notices(stack, agent, "reflection"), notices(stack, agent, "synthesis")
    assert text in reflection.content
    assert synthesis.synthesis == text
    assert memory_files(stack, agent, "archive/") == {
        reflection.path: reflection.content,
        synthesis.path: text,
    }
    assert texts(stack.http(), agent, "active") == [f"A fact of the {text}"]
    assert stack.http().get(f"/v1/agents/{agent.id}/context").json()["summary_memory"] == text


def test_kills_and_a_lost_bus_lose_and_double_nothing(crash_stack, model_server):
    script = model_server.script()
    agent, _ = both_thinking(crash_stack, script)
    answer_with(script, "second answer")
    crash_stack.kill("n25")
    crash_stack.kill("n100")
    assert_done_once(crash_stack, agent, "second answer")

    # Memfs is frozen with the workers' calls on their way, and both are killed before they hear back.
    script = model_server.script()
    agent, gate = both_thinking(crash_stack, script)
    memfs = psutil.Process(crash_stack.pids()["memfs"])
    memfs.suspend()
    gate.open()
    wait_until(lambda: all(part in drafted(crash_stack, agent) for part in ("The Fold", "A fact")))
    answer_with(script, "second answer")
    crash_stack.kill_all()
    (bus_data,) = crash_stack.data_dir.rglob("jetstream")
    shutil.rmtree(bus_data)
    crash_stack.start()
    assert_done_once(crash_stack, agent, "first answer")
