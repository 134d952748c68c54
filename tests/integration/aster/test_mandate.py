import pytest
from letta_client import APIStatusError

LABEL = "subconscious.n1"


def labels(letta, agent):
    return [block.label for block in letta.agents.blocks.list(agent.id)]


def test_the_mandate_is_a_block_of_its_own_while_n1_is_on(letta, agent):
    about = letta.agents.blocks.retrieve("subconscious", agent_id=agent.id).value
    assert "Complete:" in letta.agents.blocks.retrieve(LABEL, agent_id=agent.id).value
    assert (
        letta.agents.blocks.update(LABEL, agent_id=agent.id, value="Mind birthdays.").value
        == "Mind birthdays."
    )
    assert letta.agents.blocks.retrieve("subconscious", agent_id=agent.id).value == about
    with pytest.raises(APIStatusError, match="mandate"):
        letta.agents.blocks.update(LABEL, agent_id=agent.id, label="notes")

    letta.agents.update(agent.id, extra_body={"_souveraine": {"n1_enabled": False}})
    assert LABEL not in labels(letta, agent)


def test_a_new_agent_can_be_given_a_mandate(letta, script):
    agent = letta.agents.create(
        model=script.handle, memory_blocks=[{"label": LABEL, "value": "Mind birthdays."}]
    )
    assert letta.agents.blocks.retrieve(LABEL, agent_id=agent.id).value == "Mind birthdays."
    letta.agents.messages.create(agent.id, input="Hello")
    assert "Mind birthdays." not in script.requests[0].text
