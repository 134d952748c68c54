"""Saving a fact leaves the start of the prompt alone, and any other change shows at once."""

import json
from itertools import pairwise

import pytest

from tests.support.model import Call, Say
from tests.support.passes import agent_with, say


def prompt_of(request):
    return json.dumps(request.messages, ensure_ascii=False)


def set_human(letta, agent, lines):
    letta.agents.blocks.update("human", agent_id=agent.id, value="\n".join(lines))


@pytest.mark.parametrize("saver", ["a pass", "the agent"])
def test_with_a_fact_every_fourth_turn_nine_tenths_of_the_prompts_repeat(letta, script, saver):
    agent, facts = agent_with(letta, script), []
    for turn in range(24):
        if turn % 4 == 3:
            facts.append(f"The user's hen number {turn} is brown.")
            if saver == "a pass":
                set_human(letta, agent, [f"- [2030-01-01] {fact}" for fact in facts])
            else:
                script.then(
                    Call("memory", {"command": "append", "path": "system/human", "content": facts[-1]})
                )
        script.then(Say("That is good to hear."))
        say(letta, agent, f"Remark {turn} about the garden.")
        assert all(fact in prompt_of(script.requests[-1]) for fact in facts)
    prompts = [prompt_of(request) for request in script.requests]
    assert all(later.startswith(earlier[:-1]) for earlier, later in pairwise(prompts))
    assert sum(len(earlier) - 1 for earlier in prompts[:-1]) / sum(map(len, prompts[1:])) >= 0.9
    list(letta.conversations.messages.create(letta.conversations.create(agent_id=agent.id).id, input="Hi"))
    assert all(fact in script.requests[-1].system for fact in facts)


@pytest.mark.parametrize("saved_meanwhile", [False, True])
@pytest.mark.parametrize("afterwards", [["- [2030-01-02] The user lives in Linz."], []])
def test_a_corrected_or_removed_fact_is_gone_from_the_next_prompt(letta, script, saved_meanwhile, afterwards):
    agent = agent_with(letta, script)
    if saved_meanwhile:
        say(letta, agent, "Hello")
    set_human(letta, agent, ["- [2030-01-01] The user lives in Graz."])
    say(letta, agent, "Hello again")
    assert "Graz" in prompt_of(script.requests[-1])
    set_human(letta, agent, afterwards)
    say(letta, agent, "Where do I live?")
    prompt = prompt_of(script.requests[-1])
    assert ("Graz" in prompt, "Linz" in prompt) == (False, bool(afterwards))


def test_a_line_that_a_person_adds_is_in_the_system_message_at_once(letta, script):
    agent = agent_with(letta, script)
    say(letta, agent, "Hello")
    set_human(letta, agent, ["Call me Captain."])
    say(letta, agent, "Hello again")
    assert "Call me Captain." in script.requests[-1].system


def test_a_new_fact_outlasts_the_message_that_brought_it(letta, model_server):
    script = model_server.script(window=4096)
    agent = agent_with(letta, script)
    say(letta, agent, "Hello")
    set_human(letta, agent, ["- [2030-01-01] The user is allergic to penicillin."])
    for turn in range(8):
        say(letta, agent, f"Remark {turn}: " + "word " * 400)
    prompt = prompt_of(script.requests[-1])
    assert ("Remark 0" in prompt, prompt.count("penicillin")) == (False, 1)


@pytest.mark.parametrize(("window", "most"), [(4096, 1500), (200_000, 2000)])
def test_a_fresh_agents_first_prompt_is_small(letta, model_server, window, most):
    script = model_server.script(window=window)
    say(letta, letta.agents.create(model=script.handle), "Hello")
    assert script.requests[0].tokens < most
    assert ("Search before you answer" in script.requests[0].system) == (window > 4096)
