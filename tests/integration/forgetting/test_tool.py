"""The `memory` tool's `forget` command."""

from tests.support.model_steps import Call, Say
from tests.support.passes import agent_with, say


def test_the_rest_of_the_turn_does_not_see_the_words(letta, script):
    agent = agent_with(letta, script)
    script.then(
        Call("memory", {"command": "append", "path": "system/human", "content": "Has lupus."}),
        Say("Sorry about the lupus. Rest well."),
    )
    say(letta, agent, "I have Lupus. I like tea.")
    script.then(Call("memory", {"command": "forget", "content": "lupus"}), Say("Done."))
    say(letta, agent, "Forget my lupus.")
    last = script.requests[-1]
    assert "lupus" not in str(last).lower()
    assert "I like tea." in last.text
    assert "git's history still has it" in last.texts("tool")[-1]
