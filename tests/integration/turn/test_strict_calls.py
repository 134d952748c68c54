"""`strict`: only calls that fit a tool's schema run."""

from tests.support.chat import history, say
from tests.support.model import Call
from tests.support.passes import agent_with

STRICT = {"model_settings": {"provider_type": "openai", "strict": True}}
NUMBERS = {"amount": {"type": "integer"}, "fee": {"type": "integer"}}
UNCHECKABLE = {"mail": {"type": "string", "pattern": "^(?!x)"}}
PARAMETERS = {"type": "object", "properties": NUMBERS | UNCHECKABLE, "required": ["amount"]}
REFUND = {"name": "refund", "parameters": PARAMETERS}


def test_a_client_is_handed_only_a_call_that_fits(letta, script):
    agent = agent_with(letta, script, STRICT)
    assert agent.llm_config.strict and agent.api_model_settings.strict
    wrong = [{"amount": "all"}, {}, {"amount": 1, "to": "me"}, {"amount": None}]
    script.then(*(Call("refund", given) for given in [*wrong, {"amount": 7, "fee": None}]))
    response = letta.agents.messages.create(agent.id, input="Go", client_tools=[REFUND])
    [asked] = [m for m in response.messages if m.message_type == "approval_request_message"]
    assert "7" in asked.tool_call.arguments
    assert "$.amount: 'all' is not of type 'integer'" in script.requests[1].last


def test_a_custom_tool_is_checked_only_while_the_agent_is_strict(letta, script):
    tool = letta.tools.upsert(source_code='def pay_back(amount: int):\n    """Pays."""\n    return "paid"')
    agent = agent_with(letta, script, STRICT | {"tool_ids": [tool.id]})
    script.then(Call("pay_back", {"amount": "all"}))
    say(letta, agent, "Go")
    letta.agents.update(agent.id, model_settings={"provider_type": "openai", "strict": False})
    script.then(Call("pay_back", {"amount": "all"}))
    say(letta, agent, "Again")
    first, second = (m.tool_return for m in history(letta, agent) if m.message_type == "tool_return_message")
    assert "has not run" in first and second == "paid"
