"""A request is refused where a field of it would do nothing, or harm."""

import pytest
from pydantic import ValidationError

from souveraine.errors import Invalid
from souveraine_gateway.schemas.agent_file import FileAgent
from souveraine_gateway.schemas.agents import AgentUpdate
from souveraine_gateway.schemas.keys import NewKey

FIRST = {"type": "run_first", "tool_name": "verify"}
CHILDREN = {"type": "constrain_child_tools", "tool_name": "verify", "children": ["pay"]}


@pytest.mark.parametrize(
    ("rule", "field"),
    [
        (FIRST | {"arguments": {"id": 1}}, "arguments"),
        (FIRST | {"children": ["pay"]}, "children"),
        (FIRST | {"max_count_limit": 0}, "max_count_limit"),
        (CHILDREN | {"child_arg_nodes": [{"name": "pay", "arg": {"sum": 1}}]}, "arg"),
    ],
)
def test_a_field_that_a_tool_rule_lacks_is_refused_except_in_an_agent_file(rule, field):
    with pytest.raises(Invalid, match=f"there is no field {field};"):
        AgentUpdate.model_validate({"tool_rules": [rule]})
    assert FileAgent.model_validate({"tool_rules": [rule]}).tool_rules[0].type == rule["type"]


def test_a_tool_rule_may_have_nulls_and_lettas_template():
    rule = FIRST | {"children": None, "prompt_template": "<rule/>"}
    (read,) = AgentUpdate.model_validate({"tool_rules": [rule]}).tool_rules
    assert read.model_dump(exclude_none=True) == FIRST


@pytest.mark.parametrize("place", ["llm_config", "memory"])
def test_a_window_has_the_same_floor_wherever_it_is_named(place):
    with pytest.raises(ValidationError, match="greater than or equal to 256"):
        AgentUpdate.model_validate({place: {"context_window": 255}})
    assert getattr(AgentUpdate.model_validate({place: {"context_window": 256}}), place).context_window == 256


@pytest.mark.parametrize("limit", [{"readonly": True}, {"agent": "Ada"}])
def test_a_misspelt_limit_makes_no_key(limit):
    with pytest.raises(ValidationError, match="Extra inputs"):
        NewKey.model_validate({"user": "guest", **limit})
