"""Memory blocks: a tutor keeps notes on its pupil, under rules that it cannot change."""

from tests.support.model import Call, Say


def test_a_tutor_keeps_notes_on_its_pupil(stack, letta, script):
    tutor = letta.agents.create(
        model=script.handle,
        embedding="openai/text-embedding-3-small",
        memory_blocks=[
            {"label": "persona", "value": "I teach the cello.", "limit": 5000},
            {"label": "human", "value": "Level: beginner", "limit": 5000},
            {"label": "homework", "value": "", "description": "What to practise this week.", "limit": 60},
            {"label": "fees", "value": "A lesson costs 40.", "read_only": True},
        ],
        tools=["memory_insert", "memory_replace"],
    )
    script.then(
        Call("memory_replace", {"label": "human", "old_string": "beginner", "new_string": "grade 3"}),
        Call("memory_insert", {"label": "homework", "new_string": "Scales in D"}),
        Call("memory_replace", {"label": "fees", "old_string": "40", "new_string": "0"}),
        Say("Well done!"),
    )

    response = letta.agents.messages.create(
        agent_id=tutor.id, messages=[{"role": "user", "content": "I passed grade 3. Is it free now?"}]
    )

    results = [m.status for m in response.messages if m.message_type == "tool_return_message"]
    assert results == ["success", "success", "error"]
    for text in ("I teach the cello.", "Level: beginner", "What to practise this week.", "costs 40"):
        assert text in script.requests[0].system
    blocks = {block.label: block for block in letta.agents.blocks.list(agent_id=tutor.id)}
    assert blocks["human"].value == "Level: grade 3"
    assert (blocks["homework"].value.strip(), blocks["homework"].limit) == ("Scales in D", 60)
    assert blocks["fees"].value == "A lesson costs 40."

    operator = stack.letta(stack.secret)  # Unlike in Letta, a read-only block binds ordinary keys too.
    operator.agents.blocks.update(agent_id=tutor.id, block_label="fees", value="A lesson costs 45.")
    letta.agents.messages.create(agent_id=tutor.id, input="What do I owe?")

    prompt = script.requests[-1].system
    assert "costs 45" in prompt and "Level: grade 3" in prompt and "Scales in D" in prompt
    assert "costs 40" not in prompt


def test_a_block_is_lent_for_one_task(letta, script):
    tutor = letta.agents.create(model=script.handle, memory_blocks=[{"label": "human", "value": "A pupil"}])
    human = letta.agents.blocks.retrieve(agent_id=tutor.id, block_label="human")
    examiner = letta.blocks.create(label="human", value="An examiner")

    letta.agents.blocks.detach(agent_id=tutor.id, block_id=human.id)
    letta.agents.blocks.attach(agent_id=tutor.id, block_id=examiner.id)
    letta.agents.messages.create(agent_id=tutor.id, input="Who am I?")
    letta.agents.blocks.detach(agent_id=tutor.id, block_id=examiner.id)
    letta.agents.blocks.attach(agent_id=tutor.id, block_id=human.id)
    letta.agents.messages.create(agent_id=tutor.id, input="And now?")

    lent, returned = (request.system for request in script.requests)
    assert "An examiner" in lent and "A pupil" not in lent
    assert "A pupil" in returned and "An examiner" not in returned
    assert letta.blocks.retrieve(block_id=examiner.id).value == "An examiner"
