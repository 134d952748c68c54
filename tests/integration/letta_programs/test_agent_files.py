"""Agent files: a museum's guide is saved to a file, and a copy carries on from there."""

from tests.support.model import Call, Say

OPENING_HOURS = '''
def opening_hours() -> str:
    """Say when the museum is open."""
    import os

    return f"Open until {os.environ['CLOSING_TIME']}"
'''


def test_a_copy_has_the_memory_history_tools_and_rules(letta, script, tmp_path):
    tool = letta.tools.upsert(source_code=OPENING_HOURS)
    guide = letta.agents.create(
        model=script.handle,
        system="You guide visitors.",
        memory_blocks=[{"label": "rooms", "value": "Fossils are upstairs."}],
        tool_ids=[tool.id],
        tool_rules=[{"type": "max_count_per_step", "tool_name": tool.name, "max_count_limit": 1}],
        secrets={"CLOSING_TIME": "seventeen"},
    )
    script.then(Say("Welcome!"), Call("opening_hours"), Say("Until nine."))
    letta.agents.messages.create(agent_id=guide.id, input="We are a school class.")

    path = tmp_path / "guide.af"
    path.write_text(letta.agents.export_file(agent_id=guide.id))
    with path.open("rb") as file:
        [copy] = letta.agents.import_file(file=file, secrets='{"CLOSING_TIME": "nine"}').agent_ids
    letta.agents.messages.create(agent_id=copy, input="How long can we stay?")
    letta.agents.blocks.update("rooms", agent_id=copy, value="Fossils are on loan.")

    assert "seventeen" not in path.read_text()
    request = script.requests[-1]
    assert "You guide visitors." in request.system and "Fossils are upstairs." in request.system
    assert "We are a school class." in request.text and request.last == "Open until nine"
    assert "opening_hours" not in request.tool_names
    assert letta.agents.blocks.retrieve("rooms", agent_id=guide.id).value == "Fossils are upstairs."
