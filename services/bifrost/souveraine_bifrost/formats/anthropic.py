"""The wire format of Anthropic's Messages API."""

import hashlib
import json
import re
from collections.abc import Iterator

from pydantic_core import to_json

from souveraine.v1.messages_pb2 import Usage
from souveraine_bifrost.errors import invalid
from souveraine_bifrost.formats.base import WireFormat, reported_cost, token_count
from souveraine_bifrost.quirks.call import Call
from souveraine_bifrost.quirks.json_values import Json
from souveraine_bifrost.quirks.output_cap import thinking_budget, thinking_off, thinking_on
from souveraine_bifrost.quirks.turns import Content, Image, SentCall, Turn
from souveraine_bifrost.replies.reply import FinishReason, Reply

_FINISH_REASONS: dict[str, FinishReason] = {
    # A turn pauses only in Anthropic's own tools, which are never offered.
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded", "pause_turn"), "length"),
    "refusal": "content_filter",
}
_THINKING_BLOCKS = ("thinking", "redacted_thinking")
_DATA_URL = re.compile(r"data:([^;,]+)[^,]*;base64,")
_CACHE = {"type": "ephemeral"}
_CAP_IN_A_FULL_WINDOW = 2048
_SMALLEST_BUDGET = 1024


class AnthropicMessages(WireFormat):
    name, path, answer_name = "anthropic", "/messages", "message"
    schema_modes = ("strict", "prompt")
    requires_output_cap = True

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._blocks: dict[int, Json] = {}
        self._usage: Json = {}

    @staticmethod
    def headers(key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})

    def body(self, call: Call) -> Json:
        cap = call.max_tokens or _CAP_IN_A_FULL_WINDOW
        body: Json = {"model": call.model, "stream": True, "max_tokens": cap}
        if call.system:
            body["system"] = [{"type": "text", "text": call.system}]
        if call.tools:
            body["tools"] = [_tool(tool) for tool in call.tools]
            if call.parallel_tool_calls is False:
                body["tool_choice"] = {"type": "auto", "disable_parallel_tool_use": True}
        body["messages"], self.reply.prefix = _messages(call.turns, [call.system, call.tools])
        if "cache_control" not in call.dialect.refused:
            _mark_for_cache(body, single_question=call.single_question)
        if thinking := _thinking(call, cap, body["messages"]):
            body["thinking"] = thinking
        # A budget for thinking rules out a forced call.
        if call.forced and (thinking or {}).get("type") != "enabled":
            body["tool_choice"] = body.get("tool_choice", {}) | {"type": "any"}
        if call.temperature is not None and not call.single_question and not thinking_on(call.reasoning):
            body["temperature"] = min(call.temperature, 1)
        output: Json = {}
        if call.reasoning.effort and call.effort not in ("", "none"):
            output["effort"] = "low" if call.effort == "minimal" else call.effort
        if call.answer and call.answer.mode == "strict":
            output["format"] = {"type": "json_schema", "schema": call.answer.schema}
        return body | {"output_config": output} if output else body

    def _read(self, event: Json) -> None:
        match event["type"]:
            case "message":
                for index, block in enumerate(event["content"]):
                    self._begin(index, block)
                self._end(event, event)
            case "message_start":
                self._end({}, event["message"])
            case "content_block_start":
                self._begin(event["index"], event["content_block"])
            case "content_block_delta":
                self._continue(event["index"], event["delta"])
            case "message_delta":
                self._end(event["delta"], event)
            case "message_stop":
                self.reply.done = True

    def _begin(self, index: int, block: Json) -> None:
        reply = self.reply
        if block["type"] == "tool_use":
            reply.add_call(
                index, str(block["id"]), str(block["name"]), block.get("input") or None, {"call": ""}
            )
        elif block["type"] == "text":
            reply.parts.append(self._blocks.setdefault(index, {"text_length": 0}))
            self._continue(index, {"type": "text_delta", "text": block["text"]})
        elif block["type"] in _THINKING_BLOCKS:
            reply.parts.append(self._blocks.setdefault(index, dict(block)))
            reply.add_reasoning(block.get("thinking") or "")
            reply.count(len(block.get("data") or " "))

    def _continue(self, index: int, delta: Json) -> None:
        reply = self.reply
        match delta["type"]:
            case "text_delta":
                self._blocks[index]["text_length"] += len(delta["text"])
                reply.add_text(delta["text"])
            case "input_json_delta":
                reply.add_call(index, arguments=delta["partial_json"])
            case "thinking_delta":
                self._blocks[index]["thinking"] += delta["thinking"]
                reply.add_reasoning(delta["thinking"])
            case "signature_delta":
                block = self._blocks[index]
                block["signature"] = (block.get("signature") or "") + delta["signature"]
                reply.count(len(delta["signature"]))

    def _end(self, ending: Json, counted: Json) -> None:
        self._usage |= {name: value for name, value in (counted.get("usage") or {}).items() if value}
        self.reply.usage = _usage(self._usage)
        if (reason := ending.get("stop_reason")) == "schema_enforcement_failed":
            raise invalid("could not keep to the schema")
        if reason:
            self.reply.finish_reason = _FINISH_REASONS.get(reason, "stop")
            if not any(part.get("type") in _THINKING_BLOCKS for part in self.reply.parts):
                self.reply.parts.clear()


FORMAT = AnthropicMessages


def _tool(tool: Json) -> Json:
    return {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}


def _messages(turns: list[Turn], opening: object) -> tuple[list[Json], str]:
    """The wire messages, and a digest of the whole prompt.

    A thinking block's signature holds only behind the very prompt that it answered. So one is replayed only
    if the digest up to its place is the one that was stored with it.
    """
    messages: list[Json] = []
    digest = hashlib.sha256(to_json(opening))

    def add(role: str, blocks: list[Json]) -> None:
        if not blocks:
            return
        digest.update(to_json([role, blocks]))
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        else:
            messages.append({"role": role, "content": blocks})

    if not turns or turns[0].role != "user":
        add("user", [_block("(The conversation begins.)")])
    for turn in turns:
        if turn.role == "assistant":
            signed = bool(turn.parts) and turn.prefix == digest.hexdigest()
            add("assistant", list(_reply_blocks(turn, signed=signed)))
        elif turn.role == "tool":
            result: Json = {"type": "tool_result", "tool_use_id": turn.call_id, "is_error": turn.failed}
            add("user", [result | {"content": turn.text if turn.text.strip() else "(empty)"}])
        else:
            user_content = [piece for piece in turn.pieces if isinstance(piece, Image) or piece.strip()]
            add("user", [_block(piece) for piece in user_content or ["(empty)"]])
    if messages[-1]["role"] == "assistant":
        add("user", [_block("(Go on.)")])
    return messages, digest.hexdigest()


def _reply_blocks(turn: Turn, *, signed: bool) -> Iterator[Json]:
    for part, content in turn.in_order():
        if isinstance(content, SentCall):
            arguments = json.loads(content.arguments)
            yield {"type": "tool_use", "id": content.id, "name": content.name, "input": arguments}
        elif content is not None:
            if content.strip():
                yield _block(content)
        elif signed and (part.get("signature") or part.get("data")):
            yield part


def _block(piece: Content) -> Json:
    if isinstance(piece, str):
        return {"type": "text", "text": piece}
    if inline := _DATA_URL.match(piece.url):
        kind = inline[1].lower().replace("/jpg", "/jpeg")
        source = {"type": "base64", "media_type": kind, "data": piece.url[inline.end() :]}
        return {"type": "image", "source": source}
    return {"type": "image", "source": {"type": "url", "url": piece.url}}


def _mark_for_cache(body: Json, *, single_question: bool) -> None:
    """Sets cache breakpoints: on the system message, and at the ends of this prompt and the last."""
    user_content = [message["content"] for message in body["messages"] if message["role"] == "user"]
    for blocks in (body.get("system"), *(user_content[-2:-1] if single_question else user_content[-2:])):
        if blocks:
            blocks[-1]["cache_control"] = _CACHE


def _thinking(call: Call, cap: int, messages: list[Json]) -> Json | None:
    reasoning, refused = call.reasoning, call.dialect.refused
    if thinking_off(reasoning):
        return None if "thinking=disabled" in refused else {"type": "disabled"}
    if not thinking_on(reasoning):
        return None
    kinds = ("enabled", "adaptive") if reasoning.budget_tokens else ("adaptive", "enabled")
    kind = next((kind for kind in kinds if f"thinking={kind}" not in refused), None)
    if kind == "adaptive":
        return {"type": "adaptive", "display": "summarized"}
    budget = max(min(thinking_budget(reasoning), cap * 7 // 8), _SMALLEST_BUDGET)
    if kind is None or budget >= cap or _began_without_thinking(messages):
        return None
    return {"type": "enabled", "budget_tokens": budget}


def _began_without_thinking(messages: list[Json]) -> bool:
    """Whether this turn began without thinking, in which case a budget cannot be turned on."""
    first = None
    for message in messages:
        kind = message["content"][0]["type"]
        if message["role"] == "assistant":
            first = first or kind
        elif kind != "tool_result":
            first = None
    return first is not None and first not in _THINKING_BLOCKS


def _usage(usage: Json) -> Usage:
    read, written = (
        token_count(usage, "cache_read_input_tokens"),
        token_count(usage, "cache_creation_input_tokens"),
    )
    return Usage(
        prompt_tokens=token_count(usage, "input_tokens") + read + written,
        completion_tokens=token_count(usage, "output_tokens"),
        cached_tokens=read,
        cache_write_tokens=written,
        reasoning_tokens=token_count(usage, "output_tokens_details", "thinking_tokens"),
        dollars=reported_cost(usage),
    )
