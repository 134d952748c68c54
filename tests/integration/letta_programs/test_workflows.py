"""Tool rules and workflows: each parcel is weighed, and then sent the way that its weight decides."""

from tests.support.model import Call

WEIGH = '''
def is_heavy_parcel(grams: int, limit: int) -> bool:
    """
    Say whether a parcel is heavy.

    Args:
        grams (int): Its weight.
        limit (int): The most that the post takes.
    """
    return grams > limit
'''
SEND = '''
def send_by_{way}() -> str:
    """Send the parcel by {way}."""
    return "Sent by " + "{way}"
'''


def test_each_parcel_follows_the_graph_alone(letta, script):
    sources = [WEIGH, SEND.format(way="post"), SEND.format(way="freight")]
    workflow = letta.agents.create(
        agent_type="workflow_agent",
        model=script.handle,
        tools=[letta.tools.upsert(source_code=source).name for source in sources],
        tool_rules=[
            {"type": "run_first", "tool_name": "is_heavy_parcel", "args": {"limit": 2000}},
            {
                "type": "conditional",
                "tool_name": "is_heavy_parcel",
                "child_output_mapping": {"True": "send_by_freight"},
                "default_child": "send_by_post",
            },
            {"type": "exit_loop", "tool_name": "send_by_post"},
            {"type": "exit_loop", "tool_name": "send_by_freight"},
        ],
    )
    script.then(Call("is_heavy_parcel", {"grams": 9000, "limit": 99999}), Call("send_by_post"))
    script.then(Call("send_by_freight"), Call("is_heavy_parcel", {"grams": 40}), Call("send_by_post"))

    for parcel in ("An anvil", "A scarf"):
        response = letta.agents.messages.create(agent_id=workflow.id, input=parcel)
        assert response.stop_reason.stop_reason == "tool_rule"

    assert [request.tool_names for request in script.requests] == [
        ["is_heavy_parcel"],
        ["send_by_freight"],
        ["send_by_freight"],
        ["is_heavy_parcel"],
        ["send_by_post"],
    ]
    assert "anvil" not in script.requests[-1].text
    history = letta.agents.messages.list(agent_id=workflow.id, order="asc")
    results = [m.tool_return for m in history if m.message_type == "tool_return_message"]
    assert [text for text in results if text.startswith("Sent")] == ["Sent by freight", "Sent by post"]
