"""The `memory` tool's `forget` command."""

from tests.support.forgetting import files_text, next_prompt, put_fact, tell
from tests.support.model import Call, Calls, Say
from tests.support.passes import agent_with, say, settle
from tests.support.soul import ANYTHING, memory, put, results, rule


def test_nothing_in_the_rest_of_the_turn_holds_the_words(stack, letta, script):
    agent = agent_with(letta, script, recall_enabled=True)
    put_fact(stack, agent, "The user has lupus.")
    tell(letta, agent, script, "I have Lupus. I like tea.", "Sorry about the lupus. Rest well.")
    settle(stack, agent, "journal")
    calls = [memory("forget", content="lupus"), Call("conversation_search", {"query": "lupus"})]
    script.then(Calls(calls, text="Dropping the lupus.", reasoning="They mean lupus."), Say("Done."))
    say(letta, agent, "Forget my lupus.")
    last = script.requests[-1]
    assert "lupus" not in str(last).lower()
    assert "I like tea." in last.text
    assert "git's history still has it" in last.text
    assert "lupus" not in next_prompt(letta, agent, script)
    settle(stack, agent, "journal")
    assert "lupus" not in files_text(stack, agent).lower()


def test_the_constitution_must_allow_every_file_that_would_change(stack, letta, script):
    agent = agent_with(letta, script)
    put_fact(stack, agent, "The user has lupus.")
    put(stack, agent, ANYTHING, rule("deny", "write:memory/system/human.md"))
    [result] = results(letta, agent, script, memory("forget", content="lupus"))
    assert "write:memory/system/human.md is not allowed" in result
    assert "lupus" in files_text(stack, agent, "system/human.md")


def test_words_that_nothing_holds_are_not_reported_as_forgotten(letta, script):
    calls = memory("forget", content="gardening"), memory("forget")
    unknown, empty = results(letta, agent_with(letta, script), script, *calls)
    assert unknown.startswith("Nothing was forgotten")
    assert empty.startswith("Error: forget needs `content`")
