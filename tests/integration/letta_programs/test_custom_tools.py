"""Custom tools: a bookshop's tools take Pydantic arguments, read their variables and reach the agent."""

from tests.support.model import Call, Say

PRICE_BASKET = '''
from typing import List
from pydantic import BaseModel, Field

class Line(BaseModel):
    title: str = Field(..., description="The book's title.")
    price: int = Field(..., description="Its price.")

def price_basket(lines: List[Line], agent_state: "AgentState") -> str:
    """
    Add up a basket, less the shop's discount.

    Args:
        lines (List[Line]): The books in the basket.

    Returns:
        str: The sum to pay.
    """
    import os

    total = sum(line.price for line in lines) - int(os.getenv("DISCOUNT"))
    return f"{agent_state.name} asks for {total}"
'''

RESERVE_BOOK = '''
def reserve_book(title: str) -> str:
    """
    Put a book aside.

    Args:
        title (str): The book's title.
    """
    import os

    agent_id = os.getenv("LETTA_AGENT_ID")
    shelf = client.agents.blocks.retrieve(agent_id=agent_id, block_label="shelf")
    if title in shelf.value:
        raise ValueError(f"{title} is already reserved")
    client.agents.blocks.update(agent_id=agent_id, block_label="shelf", value=f"{shelf.value} {title}")
    return "Reserved."
'''


def test_a_tool_reads_its_arguments_and_the_agents_variables(letta, script):
    tool = letta.tools.upsert(source_code=PRICE_BASKET, tags=["bookshop"])
    clerk = letta.agents.create(
        name="Clerk", model=script.handle, tools=[tool.name], secrets={"DISCOUNT": "3"}
    )
    basket = Call("price_basket", {"lines": [{"title": "Emma", "price": 9}, {"title": "Kim", "price": 8}]})
    script.then(basket, Say("14, please."), basket, Say("12, please."))

    letta.agents.messages.create(agent_id=clerk.id, input="These two.")
    letta.agents.update(agent_id=clerk.id, secrets={"DISCOUNT": "5"})
    letta.agents.messages.create(agent_id=clerk.id, input="Is there a sale?")

    [offered] = [t["function"] for t in script.requests[0].tools if t["function"]["name"] == "price_basket"]
    assert offered["description"].startswith("Add up a basket")
    assert list(offered["parameters"]["properties"]) == ["lines"]
    assert script.requests[-1].texts("tool") == ["Clerk asks for 14", "Clerk asks for 12"]
    history = letta.agents.messages.list(agent_id=clerk.id, order="asc")
    stored = [m.tool_return for m in history if m.message_type == "tool_return_message"]
    assert stored == ["Clerk asks for 14", "Clerk asks for 12"]


def test_a_tool_edits_memory_through_its_client(letta, script):
    clerk = letta.agents.create(model=script.handle, memory_blocks=[{"label": "shelf", "value": "Held:"}])
    letta.agents.tools.attach(agent_id=clerk.id, tool_id=letta.tools.upsert(source_code=RESERVE_BOOK).id)
    script.then(*[Call("reserve_book", {"title": "Emma"})] * 2, Say("It is yours."))

    letta.agents.messages.create(agent_id=clerk.id, input="Keep Emma for me.")

    assert "Held: Emma" in script.requests[-1].system
    assert "Emma is already reserved" in script.requests[-1].last
    assert letta.agents.blocks.retrieve(agent_id=clerk.id, block_label="shelf").value == "Held: Emma"


def test_a_tool_keeps_its_argument_schema_while_its_source_fits_it(letta, script):
    copies = {"type": "integer", "description": "How many to order."}
    schema = {"type": "object", "properties": {"copies": copies}, "required": ["copies"]}
    tool = letta.tools.upsert(source_code="def restock(copies):\n    return copies", args_json_schema=schema)
    clerk = letta.agents.create(model=script.handle, tool_ids=[tool.id], include_base_tools=False)

    kept = letta.tools.update(tool.id, source_code="def restock(copies):\n    return copies * 2")
    letta.agents.messages.create(agent_id=clerk.id, input="Order more.")
    changed = letta.tools.update(tool.id, source_code="def restock(title: str):\n    return title")

    [offered] = script.requests[0].tools
    assert offered["function"]["parameters"] == kept.args_json_schema == schema
    assert (list(changed.json_schema["parameters"]["properties"]), changed.args_json_schema) == (
        ["title"],
        None,
    )
