"""`strict`: a call whose arguments do not fit its tool's schema neither runs nor reaches the client."""

from typing import Any

from souveraine.domain.json_schema import checkable_part, quick_violation
from souveraine.domain.text import clip, parse_json
from souveraine.errors import Invalid
from souveraine.store.turns import ClaimedRun
from souveraine.v1.messages_pb2 import Message

_MOST_TOKENS = 300


def misfits(claim: ClaimedRun, reply: Message, *, strict: bool) -> dict[str, str]:
    """By a call's id, what is wrong with its arguments. Built-in tools always check their own."""
    schemas = {tool.name: tool.parameters for tool in claim.tools if strict and tool.kind != "builtin"}
    for tool in claim.run.request.client_tools:
        schemas[tool.name] = tool.parameters if strict or tool.strict else {}
    checked = (call for call in reply.tool_calls if schemas.get(call.name))
    found = {call.id: _misfit(call.arguments, schemas[call.name]) for call in checked}
    return {call_id: clip(why, _MOST_TOKENS) for call_id, why in found.items() if why}


def _misfit(text: str, schema: dict[str, Any]) -> str | None:
    try:
        arguments = parse_json(text or "{}")
    except Invalid as error:
        return str(error)
    if not isinstance(arguments, dict):
        return "they must be a JSON object"
    closed = {"additionalProperties": False} if schema.get("properties") else {}
    schema = checkable_part(closed | schema)
    # Models that were trained on strict tools give null for what they leave out.
    optional = schema.get("properties", {}).keys() - set(schema.get("required", ()))
    given = {name: value for name, value in arguments.items() if value is not None or name not in optional}
    return quick_violation(given, schema)
