"""A new pass or tool needs its own code and one declaration. `additions/` has one of each."""

from pathlib import Path

from tests.support.chat import say
from tests.support.model import Call
from tests.support.passes import agent_with, memory_files, settle
from tests.support.tools import ToolAgent

ADDITIONS = Path(__file__).with_name("additions")


def test_a_new_pass_runs_and_is_listed_and_obeys_its_flag_even_after_a_cancel(new_stack, script):
    stack = new_stack(PYTHONPATH=ADDITIONS)
    letta = stack.letta()
    for enabled, expected in ((True, {"notes/words.md": "3\n2\n"}), (False, {})):
        agent = agent_with(letta, script, recall_enabled=enabled)
        say(letta, agent, "One two three")
        script.then(Call("locate"))
        letta.agents.messages.create(agent.id, input="Find me", client_tools=[{"name": "locate"}])
        assert list(letta.agents.messages.cancel(agent.id).values()) == ["cancelled"]
        settle(stack, agent, "word_count")
        assert memory_files(stack, agent, "notes/") == expected
        listed = {one["name"]: one for one in stack.http().get(f"/v1/agents/{agent.id}/passes").json()}
        assert listed["word_count"]["enabled"] is enabled


def test_a_new_tool_can_be_attached_and_called(new_stack, script):
    agent = ToolAgent(new_stack(PYTHONPATH=ADDITIONS), script, tools=["shout"])
    assert agent.call("shout", text="hello") == "HELLO"
