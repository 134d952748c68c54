from souveraine.store.tools import ToolRecord
from souveraine_gateway.wire.common import Json

_TOOL_TYPES = {"builtin": "letta_core", "custom": "custom"}


def tool_json(tool: ToolRecord) -> Json:
    return {
        "id": tool.id,
        "name": tool.name,
        "description": tool.description,
        "tool_type": _TOOL_TYPES[tool.kind],
        "json_schema": {"name": tool.name, "description": tool.description, "parameters": tool.parameters},
        "default_requires_approval": tool.requires_approval,
        "tags": [],
    }
