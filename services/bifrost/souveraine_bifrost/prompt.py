"""Turning a chat request into the body that a provider accepts."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from souveraine.errors import Invalid
from souveraine.ids import derived_id
from souveraine.messages import text_of
from souveraine.v1.bifrost_pb2 import ChatRequest
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, ROLE_TOOL, Message, Part, ToolSpec
from souveraine_bifrost import json_tools
from souveraine_bifrost.dialect import Dialect

Json = dict[str, Any]
Piece = str | Json
"""A text, or an image."""


def offers_json_tools(request: ChatRequest, dialect: Dialect) -> bool:
    return dialect.tools_as_json and bool(request.tools) and not request.HasField("schema")


def request_body(request: ChatRequest, model: str, dialect: Dialect, max_tokens: int | None) -> Json:
    body: Json = {"model": model, "stream": True, "stream_options": {"include_usage": True}}
    tools = [_function(tool) for tool in request.tools]
    messages: Sequence[Message] = request.messages
    instructions = ""
    if enveloped := offers_json_tools(request, dialect):
        instructions = json_tools.instructions(tools)
        schema = json_tools.schema([] if json_tools.going_in_circles(messages) else tools)
        body["response_format"] = _response_format(json_tools.SCHEMA_NAME, schema)
        body["temperature"] = json_tools.TEMPERATURE
        messages = json_tools.with_example(messages)
    elif tools and not dialect.tools_as_json:
        body["tools"] = [{"type": "function", "function": tool} for tool in tools]
        if request.HasField("parallel_tool_calls"):
            body["parallel_tool_calls"] = request.parallel_tool_calls
    if request.HasField("schema"):
        schema = _schema(request.schema.schema, f"the schema {request.schema.name}")
        body["response_format"] = _response_format(request.schema.name or "answer", schema)
        if "response_format" in dialect.refused:
            instructions = f"Answer only with JSON that fits this schema: {request.schema.schema}"
    if dialect.tools_as_json:
        messages = json_tools.without_native_calls(messages, enveloped=enveloped)
    body["messages"] = wire_messages(messages, dialect, instructions)
    if max_tokens:
        body[dialect.max_tokens_parameter] = max_tokens
    if request.HasField("temperature"):
        body["temperature"] = request.temperature
    return {key: value for key, value in body.items() if key not in dialect.refused}


def wire_messages(messages: Sequence[Message], dialect: Dialect, instructions: str = "") -> list[Json]:
    """One leading system message and no two neighbours of one role, as strict chat templates demand."""
    system: list[str] = []
    wire: list[Json] = []
    ids = _CallIds()
    # Results carry only text, and nothing may come between them, so their images follow the last.
    images: list[Piece] = []
    for message in messages[:]:
        role, content = message.role, message.content[:]
        if role == ROLE_TOOL:
            wire.append(
                {
                    "role": "tool",
                    "tool_call_id": ids.answer(message.tool_call_id),
                    "content": [text_of(content)],
                }
            )
            images += _pieces(part for part in content if part.image_url)
            continue
        if images:
            _add(wire, "user", images)
            images = []
        if role == ROLE_SYSTEM and not wire:
            system.append(text_of(content))
        elif role == ROLE_ASSISTANT:
            _add(
                wire,
                "assistant",
                _pieces(content),
                _call_fields(message, dialect, ids) if message.tool_calls else None,
            )
        else:
            # A later system message keeps its place, so that the cached start of the prompt holds.
            _add(wire, "user", _pieces(content, "System" if role == ROLE_SYSTEM else message.name) or [""])
    _add(wire, "user", images)
    for entry in wire:
        entry["content"] = _content(entry["content"])
    lead = "\n\n".join(filter(None, [*system, instructions]))
    return [{"role": "system", "content": lead}, *wire] if lead else wire


class _CallIds:
    """Renames a call whose id an earlier one has, and its result with it."""

    def __init__(self) -> None:
        self._used: set[str] = set()
        self._unanswered: dict[str, list[str]] = {}

    def call(self, stored: str) -> str:
        taken = not stored or stored in self._used
        sent = derived_id("c", stored, str(len(self._used))) if taken else stored
        self._used.add(sent)
        self._unanswered.setdefault(stored, []).append(sent)
        return sent

    def answer(self, stored: str) -> str:
        return (self._unanswered.get(stored) or [stored]).pop(0)


def _add(wire: list[Json], role: str, pieces: list[Piece], fields: Json | None = None) -> None:
    if not pieces and not fields:
        return
    if wire and wire[-1]["role"] == role:
        wire[-1]["content"] += pieces
    else:
        wire.append({"role": role, "content": pieces})
    if fields:
        wire[-1].update(fields)


def _pieces(content: Iterable[Part], speaker: str = "") -> list[Piece]:
    pieces: list[Piece] = []
    for part in content:
        if text := part.text:
            # The `name` field takes few characters, and most chat templates drop it.
            pieces.append(f"{speaker}: {text}" if speaker else text)
            speaker = ""
        elif url := part.image_url:
            pieces.append({"type": "image_url", "image_url": {"url": url}})
    return pieces


def _content(pieces: list[Any]) -> str | list[Json]:
    if dict not in map(type, pieces):
        return "\n\n".join(pieces)
    return [{"type": "text", "text": piece} if isinstance(piece, str) else piece for piece in pieces]


def _call_fields(message: Message, dialect: Dialect, ids: _CallIds) -> Json:
    fields: Json = {
        "tool_calls": [
            {
                "id": ids.call(call.id),
                "type": "function",
                "function": {"name": call.name, "arguments": json_tools.replayable(call.arguments)},
            }
            for call in message.tool_calls
        ]
    }
    if dialect.reasoning_required:
        fields["reasoning_content"] = message.reasoning or " "
    elif message.reasoning:
        fields[dialect.reasoning_field] = message.reasoning
    if message.reasoning_details:
        fields["reasoning_details"] = json.loads(message.reasoning_details)
    return {key: value for key, value in fields.items() if key not in dialect.refused}


def _function(tool: ToolSpec) -> Json:
    parameters = _schema(tool.parameters or "{}", f"the parameters of the tool {tool.name}")
    parameters = {"type": "object", "properties": {}} | parameters
    return {"name": tool.name, "description": tool.description, "parameters": parameters}


def _schema(text: str, what: str) -> Json:
    if (schema := json_tools.parse_object(text)) is None:
        raise Invalid(f"{what} must be a JSON object")
    return schema


def _response_format(name: str, schema: Json) -> Json:
    return {"type": "json_schema", "json_schema": {"name": name, "schema": schema}}
