"""Tool rules in requests and in an agent's state."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator

from souveraine.domain.tool_rules.checks import parse_requested_rules, parse_rules
from souveraine.domain.tool_rules.rules import ToolRule
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.tools import ToolRecord
from souveraine_gateway.schemas.common import Json

ToolRules = Annotated[list[ToolRule], BeforeValidator(parse_requested_rules)]


def _without_default_continues(rules: Any) -> Any:
    """Letta gives its own tools `continue_loop`, and keeps that beside an `exit_loop`, which wins."""
    if not isinstance(rules, list) or not all(isinstance(rule, dict) for rule in rules):
        return rules
    exits = [rule.get("tool_name") for rule in rules if rule.get("type") == "exit_loop"]
    return [
        rule for rule in rules if rule.get("type") != "continue_loop" or rule.get("tool_name") not in exits
    ]


SavedToolRules = Annotated[
    list[ToolRule], BeforeValidator(parse_rules), BeforeValidator(_without_default_continues)
]


def tool_rules_json(agent: Agent, held: Iterable[ToolRecord]) -> list[Json]:
    """The rules as they were given, then one for each further tool that needs approval."""
    given = [rule.model_dump(exclude_none=True) for rule in agent.config.tool_rules]
    guards = [
        {"type": "requires_approval", "tool_name": tool.name} for tool in held if tool.requires_approval
    ]
    return given + [rule for rule in guards if rule not in given]
