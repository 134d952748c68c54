"""The tools and messages of a prompt, as Letta's context-window overview shows them."""

import json

from souveraine.domain.messages import text_of
from souveraine.v1.messages_pb2 import Message, ToolSpec
from souveraine_gateway.schemas.common import Json, date
from souveraine_gateway.schemas.messages import function_calls_json, role_name


def function_json(tool: ToolSpec) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": json.loads(tool.parameters)}
    return {"type": "function", "function": function}


def prompt_message_json(message: Message) -> Json:
    text = message.shortened if message.HasField("shortened") else text_of(message.content)

    return {
        "id": message.id,
        "role": role_name(message),
        "content": [{"type": "text", "text": text}],
        "tool_calls": function_calls_json(message) or None,
        "tool_call_id": message.tool_call_id or None,
        "created_at": date(message.created_at),
    }
