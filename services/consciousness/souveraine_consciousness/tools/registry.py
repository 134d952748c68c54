"""Finds the built-in tools, and turns a stored tool of any kind into one that can run."""

import importlib
import pkgutil
from collections.abc import Sequence
from typing import Any

from souveraine.domain.skills import Skill
from souveraine.domain.tool_actions import BUILT_IN_TOOLS
from souveraine.errors import Invalid
from souveraine.settings import Settings
from souveraine.settings.flags import Flags
from souveraine.store.agent.tools import ToolRecord
from souveraine_consciousness.tools import builtin
from souveraine_consciousness.tools.beliefs import BELIEF_TOOLS
from souveraine_consciousness.tools.builtin.research import WEB_RESEARCH
from souveraine_consciousness.tools.custom import custom_tool
from souveraine_consciousness.tools.definition import Tool
from souveraine_consciousness.tools.mcp import mcp_tool
from souveraine_consciousness.tools.skill import skill_tools


def _find_builtin_tools() -> dict[str, Tool[Any]]:
    """By name, in the order of their declarations."""
    names = (module.name for module in pkgutil.iter_modules(builtin.__path__, f"{builtin.__name__}."))
    found = {tool.name: tool for name in names for tool in importlib.import_module(name).TOOLS}
    if undeclared := ", ".join(sorted(found.keys() - BUILT_IN_TOOLS.keys())):
        raise RuntimeError(f"declare {undeclared} in souveraine.domain.tool_actions.BUILT_IN_TOOLS")
    return {name: found[name] for name in BUILT_IN_TOOLS if name in found}


ATTACHABLE_TOOLS = _find_builtin_tools()


def tool_for(record: ToolRecord) -> Tool[Any]:
    match record.kind:
        case "builtin":
            return ATTACHABLE_TOOLS[record.name]
        case "custom":
            return custom_tool(record)
        case "mcp":
            return mcp_tool(record)
    raise Invalid(f"{record.name} is a {record.kind} tool, which this server keeps but cannot run")


def automatic_tools(settings: Settings, flags: Flags, skills: Sequence[Skill]) -> list[Tool[Any]]:
    """The tools that a turn has without their being attached to the agent."""
    tools: list[Tool[Any]] = [*skill_tools(skills)]
    if flags.beliefs_enabled:
        tools += [*BELIEF_TOOLS, WEB_RESEARCH] if settings.tools.searxng_url else BELIEF_TOOLS
    return tools
