"""A call that a rule demands, on a strict mock of each provider."""

import json

import pytest

from tests.support.chat import say
from tests.support.model import Call, Say
from tests.support.passes import agent_with
from tests.support.providers import PROVIDERS
from tests.support.tool_rules import rule

ASKING = ('"tool_choice": "required"', '"type": "any"', "must be a call to one of", "Use one now.")


@pytest.mark.parametrize("kind", PROVIDERS)
def test_each_provider_is_asked_for_the_call_in_a_way_that_it_takes(letta, connect, kind):
    mock = connect(kind)
    agent = agent_with(letta, mock, {"tool_rules": [rule("run_first", "memory")]})
    mock.script.then(Call("memory", {"command": "ls"}), Say("Listed."))
    assert say(letta, agent, "Go") == "Listed."
    *_, first, second = (json.dumps(body) for body in mock.bodies)
    assert any(way in first for way in ASKING) and not any(way in second for way in ASKING)
