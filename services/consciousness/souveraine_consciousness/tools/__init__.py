"""The built-in tools. A new one is a module here and a line in `BUILTIN_TOOLS`."""

from collections.abc import Callable
from typing import Any

from souveraine.store.agent.tools import ToolRecord
from souveraine_consciousness.tools import (
    bash,
    custom,
    files,
    letta_memory,
    mcp,
    memory,
    research,
    schedule,
    search,
    send_message,
    web,
)
from souveraine_consciousness.tools.definition import Tool

BUILTIN_TOOLS: list[Tool[Any]] = [
    memory.MEMORY,
    *search.TOOLS,
    *letta_memory.TOOLS,
    send_message.SEND,
    schedule.SCHEDULE,
    *files.TOOLS,
    bash.BASH,
    *web.TOOLS,
    research.WEB_RESEARCH,
]
_BY_NAME = {tool.name: tool for tool in BUILTIN_TOOLS}

TOOL_KINDS: dict[str, Callable[[ToolRecord], Tool[Any]]] = {
    "builtin": lambda record: _BY_NAME[record.name],
    "custom": custom.custom_tool,
    "mcp": mcp.mcp_tool,
}
"""How a stored tool of each kind is made runnable."""
