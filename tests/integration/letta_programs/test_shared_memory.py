"""Shared memory: the kitchen and the dining room read and write one board."""

from tests.support.model import Call, Say


def test_what_the_cook_writes_the_waiter_reads(letta, model_server):
    cooks, waiters = model_server.script(), model_server.script()
    board = letta.blocks.create(label="board", description="What is sold out.", value="No oysters.")
    cook = letta.agents.create(model=cooks.handle, block_ids=[board.id], tools=["memory_insert"])
    waiter = letta.agents.create(model=waiters.handle, block_ids=[board.id])
    cooks.then(Call("memory_insert", {"label": "board", "new_string": "No turbot."}), Say("Noted."))

    letta.agents.messages.create(agent_id=cook.id, input="That was the last turbot.")
    letta.agents.messages.create(agent_id=waiter.id, input="What can I order?")

    assert "No oysters.\nNo turbot." in waiters.requests[0].system
    assert letta.blocks.retrieve(board.id).value.splitlines() == ["No oysters.", "No turbot."]
    assert {agent.id for agent in letta.blocks.agents.list(block_id=board.id)} == {cook.id, waiter.id}

    letta.blocks.update(board.id, value="All is back.", read_only=True)
    cooks.then(Call("memory_insert", {"label": "board", "new_string": "No bread."}), Say("I cannot."))
    letta.agents.messages.create(agent_id=cook.id, input="We are out of bread.")
    letta.agents.delete(cook.id)

    assert "All is back." in cooks.requests[-1].system and "read-only" in cooks.requests[-1].last
    assert letta.agents.blocks.retrieve("board", agent_id=waiter.id).value == "All is back."
