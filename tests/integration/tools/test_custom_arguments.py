import datetime
import enum
import json
from typing import Literal

from pydantic import BaseModel, Field

IN_SOURCE = '''
from enum import Enum
from pydantic import BaseModel, Field

class Size(str, Enum):
    SMALL = "s"
    LARGE = "l"

class Named(BaseModel):
    name: str = Field(..., description="What it is called")

class Item(Named):
    size: Size = Size.SMALL
    count: int = Field(1, ge=1)
    parts: list["Item"] = []

def NAME(items: List[Item], rush: bool = False, note: str = None) -> Item:
    """Orders.

    Args:
        items: What to order.
    """
    return Item(name=f"{items[0].size.name} {items[0].parts[0].name} {rush} {note}", count=items[0].count)
'''


class Unit(enum.StrEnum):
    BOX = "box"


class Product(BaseModel):
    sku: str
    price: float = Field(gt=0)
    unit: Unit = Unit.BOX
    spare: "Product | None" = None


class Entry(BaseModel):
    day: datetime.date
    item: Product


class Arguments(BaseModel):
    data: Entry
    change: int = Field(description="How many more")
    mode: Literal["add", "set"] = "add"
    raw: Product | None = None


def test_models_in_the_source_are_described_and_built(script, holding, name):
    tool_agent = holding(IN_SOURCE)
    told = tool_agent.call(name, items=[{"name": "a", "count": "2", "parts": [{"name": "b"}]}], rush="true")
    assert json.loads(told) == {"name": "SMALL b True None", "size": "s", "count": 2, "parts": []}
    (tool,) = (one for one in tool_agent.agent.tools if one.name == name)
    assert tool.json_schema["parameters"]["properties"]["items"] == {
        "type": "array",
        "description": "What to order.",
        "items": {
            "type": "object",
            "required": ["name"],
            "properties": {
                "name": {"type": "string", "description": "What it is called"},
                "size": {"type": "string", "enum": ["s", "l"]},
                "count": {"type": "integer", "minimum": 1},
                "parts": {"type": "array", "items": {"type": "object"}},
            },
        },
    }
    assert "greater than or equal to 1" in tool_agent.call(name, items=[{"name": "a", "count": 0}])


def test_models_that_only_the_schema_has_are_built(holding, name):
    """As older SDKs' `create_from_function` and `BaseTool` send them."""
    source = """def NAME(data: Entry, change, mode: str, raw: dict = None):
    return [data.day.year, data.item.spare.sku, data.item.unit.value, change + 1, mode, raw["sku"]]
"""
    tool_agent = holding(source, args_json_schema=Arguments.model_json_schema())
    spare = {"sku": "b", "price": 1}
    data = {"day": "2031-01-02", "item": {"sku": "a", "price": 2, "spare": spare}}
    assert json.loads(tool_agent.call(name, data=data, change="4", raw=spare)) == [
        2031,
        "b",
        "box",
        5,
        "add",
        "b",
    ]
    told = tool_agent.call(name, data=data | {"item": {"sku": "a", "price": 0}}, change=1)
    assert "data.item.price" in told


def test_one_parameter_may_take_the_whole_model(holding, name):
    source = "def NAME(entry: Entry):\n    return entry.item.sku"
    tool_agent = holding(source, args_json_schema=Entry.model_json_schema())
    assert tool_agent.call(name, day="2031-01-02", item={"sku": "a", "price": 2}) == "a"


def test_a_parameter_left_out_gets_the_default_of_its_field(holding, name):
    source = """def NAME(a: str = Field(description="A"), b: int = Field(3), c=Field(default_factory=list)):
    return [a, b, c]
"""
    tool_agent = holding(source)
    assert tool_agent.call(name, a="x") == '["x", 3, []]'
    assert "'a' is required" in tool_agent.call(name, b=1)


def test_json_in_a_string_and_a_number_for_a_string_are_converted(holding, name):
    source = """class Item(BaseModel):
    count: int
def NAME(tags: list[str], item: Item, postcode: str, text: Optional[str]):
    return [tags, item.count, postcode, text]
"""
    told = holding(source).call(name, tags='["a"]', item='{"count": 2}', postcode=8001, text="[1]")
    assert json.loads(told) == [["a"], 2, "8001", "[1]"]
