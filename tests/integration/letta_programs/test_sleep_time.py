"""Sleep-time: a companion learns in the background, without a tool call in its turn."""

from tests.support.aster import remembers, review
from tests.support.waiting import wait_until


def test_what_was_said_reaches_a_block_and_the_next_prompt(letta, script):
    script.on_schema("n1", remembers("Is allergic to walnuts."), review())
    agent = letta.agents.create(
        model=script.handle,
        memory_blocks=[{"label": "human", "value": ""}, {"label": "persona", "value": "I plan meals."}],
        enable_sleeptime=True,
    )

    letta.agents.messages.create(agent_id=agent.id, input="Walnuts make me ill.")
    wait_until(lambda: any("allergic to walnuts" in b.value for b in letta.agents.blocks.list(agent.id)), 90)
    letta.agents.messages.reset(agent_id=agent.id)
    letta.agents.messages.create(agent_id=agent.id, input="Suggest a cake.")

    assert letta.agents.retrieve(agent.id).enable_sleeptime
    assert "Walnuts make me ill." in script.schema_requests("n1")[0].text
    assert "Is allergic to walnuts." in script.requests[-1].system
