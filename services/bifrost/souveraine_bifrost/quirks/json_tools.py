"""Tool calls for a model without native ones: it answers in a JSON envelope, with a reply or a call."""

import json
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from souveraine.domain.messages import text_of
from souveraine.domain.text import one_line
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, ROLE_TOOL, ROLE_USER, Message, Part
from souveraine_bifrost.quirks.json_values import Json, parse_object

SCHEMA_NAME = "reply_or_tool"
MAX_CALLS_IN_A_ROW = 8
TEMPERATURE = 0.2
"""Ollama's default of 1 makes a very small model babble."""
_DESCRIPTION_CHARACTERS = 200

_OPENING = r"\s*(?:```(?:json)?\s*)?"
_REPLY_HEAD = re.compile(_OPENING + r'\{\s*"reply"\s*:\s*"')
_CALL_HEAD = re.compile(_OPENING + r'\{\s*"tool"\s*:\s*"([^"\\]+)"\s*(?:,\s*"arguments"\s*:)?')
_UNDECIDED = re.compile(r"\s*`{1,3}(?:j|js|jso)?\Z|" + _OPENING + r"(?:\{|\Z)")
_WHOLE_CHARACTERS = re.compile(r'(?>(?:[^"\\]+|\\u[0-9a-fA-F]{4}|\\u(?=[0-9a-fA-F]*[^0-9a-fA-F])|\\[^u])*)')
_ESCAPE = re.compile(r'\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]')


def replayable(arguments: str) -> str:
    """A past call's arguments as a JSON object. Providers refuse a whole prompt over any other."""
    if parse_object(arguments) is not None:
        return arguments
    return json.dumps({"malformed_arguments": arguments}, ensure_ascii=False) if arguments.strip() else "{}"


def instructions(tools: Sequence[Json], *, may_reply: bool = True) -> str:
    calling = 'Answer in JSON. To use a tool: {"tool": "<name>", "arguments": {...}}. '
    replying = 'Most messages need no tool; then just talk to the user: {"reply": "<your words>"}.'
    return "\n".join(
        ["Tools:", *map(_signature, tools), calling + (replying if may_reply else "Use one now.")]
    )


def _signature(tool: Json) -> str:
    properties, required = tool["parameters"]["properties"], tool["parameters"].get("required") or ()
    fields = []
    for name, field in properties.items() if isinstance(properties, dict) else ():
        choices = field.get("enum") if isinstance(field, dict) else None
        values = f": {'|'.join(map(str, choices))}" if isinstance(choices, list) else ""
        fields.append(f"{name}{'' if name in required else '?'}{values}")
    description = one_line(tool["description"])
    if len(description) > _DESCRIPTION_CHARACTERS:
        description = description[:_DESCRIPTION_CHARACTERS].rpartition(". ")[0] or description
    return f"- {tool['name']}({', '.join(fields)}): {description[:_DESCRIPTION_CHARACTERS]}"


def schema(tools: Sequence[Json], *, may_reply: bool = True) -> Json:
    options = [_exactly(reply={"type": "string", "minLength": 1})] if may_reply else []
    for tool in tools:
        arguments = _rebased(tool["parameters"], f"#/anyOf/{len(options)}/properties/arguments")
        options.append(_exactly(tool={"const": tool["name"]}, arguments=arguments))
    return {"anyOf": options}


def _exactly(**properties: Any) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def _rebased(node: Any, root: str) -> Any:
    """A tool's schema with its references pointing at where it now stands."""
    if isinstance(node, list):
        return [_rebased(item, root) for item in node]
    if not isinstance(node, dict):
        return node
    moved = {key: _rebased(value, root) for key, value in node.items()}
    if isinstance(reference := node.get("$ref"), str) and reference.startswith("#"):
        moved["$ref"] = root + reference[1:]
    return moved


def is_looping(messages: Sequence[Message]) -> bool:
    """Whether the model has repeated a call, or made many, since the user spoke. Then it may only reply."""
    turn = takewhile(lambda message: message.role != ROLE_USER, reversed(messages))
    calls = [(call.name, call.arguments) for message in turn for call in message.tool_calls]
    return len(set(calls)) < len(calls) or len(calls) >= MAX_CALLS_IN_A_ROW


def with_example(messages: Sequence[Message]) -> list[Message]:
    """Adds a plain exchange. A very small model that has not seen itself reply always calls a tool."""
    system = list(takewhile(lambda message: message.role == ROLE_SYSTEM, messages))
    question = Message(role=ROLE_USER, content=[Part(text="Are you ready?")])
    answer = Message(role=ROLE_ASSISTANT, content=[Part(text="Yes, I am ready to help.")])
    return [*system, question, answer, *messages[len(system) :]]


def without_native_calls(messages: Sequence[Message], *, enveloped: bool) -> list[Message]:
    """The history as the model would have written it, with results in the user's role."""
    plain = []
    for message in messages:
        if message.role == ROLE_TOOL:
            result = Part(text=f"Result of {message.name or 'the tool'}:\n{text_of(message.content)}")
            images = [part for part in message.content if part.image_url]
            message = Message(role=ROLE_USER, content=[result, *images])
        elif message.role == ROLE_ASSISTANT:
            text = text_of(message.content)
            lines = [json.dumps({"reply": text}, ensure_ascii=False) if enveloped else text] if text else []
            lines += [
                f'{{"tool": {json.dumps(call.name)}, "arguments": {replayable(call.arguments)}}}'
                for call in message.tool_calls
            ]
            message = Message(role=ROLE_ASSISTANT, content=[Part(text="\n".join(lines))])
        plain.append(message)
    return plain


class Envelope:
    """Unwraps a reply's text as it arrives. An answer that is no envelope is the reply as it stands."""

    def __init__(self) -> None:
        self._held = ""
        self._state = "undecided"

    def feed(self, text: str) -> str:
        if self._state == "plain":
            return text
        self._held += text
        if self._state == "undecided":
            if head := _REPLY_HEAD.match(self._held):
                self._state, self._held = "reply", self._held[head.end() :]
            elif not _UNDECIDED.match(self._held):
                self._state = "plain"
                return self._held
        return self._unescaped() if self._state == "reply" else ""

    def _unescaped(self) -> str:
        whole = _WHOLE_CHARACTERS.match(self._held)
        ready = whole[0] if whole else ""
        self._held = self._held[len(ready) :]
        if self._held.startswith('"'):
            self._state = "closed"
        return _ESCAPE.sub(lambda escape: str(json.loads(f'"{escape[0]}"')), ready)

    def finish(self) -> tuple[str, tuple[str, str] | None]:
        """The text that has not been given out yet, or a call's name and arguments."""
        if self._state != "undecided":
            return "", None
        held = self._held
        answer = parse_object(held.strip().removeprefix("```json").strip("`")) or {}
        if isinstance(name := answer.get("tool"), str) and name:
            arguments = json.dumps(answer.get("arguments") or {}, ensure_ascii=False)
            return "", (name, arguments)
        if "reply" in answer:
            return str(answer["reply"] or ""), None
        if head := _CALL_HEAD.match(held):
            return "", (head[1], held[head.end() :].strip())
        return held, None
