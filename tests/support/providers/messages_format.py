"""Anthropic's Messages API."""

import hashlib
import json
import re
import secrets

from tests.support.model_steps import Raw
from tests.support.providers.answer import Answer, is_pause
from tests.support.providers.provider import (
    Prompt,
    Provider,
    Whole,
    breakpoints,
    named_event,
    parts_of,
    without_breakpoints,
)
from tests.support.providers.refusal import Refusal
from tests.support.providers.schemas import UNIONS, anthropic_strict_faults
from tests.support.providers.sdk_types import Mismatch, check_type, sdk_type

_PARAMS = "anthropic.types.message_create_params.MessageCreateParams"
_BETA_PARAMS = "anthropic.types.beta.message_create_params.MessageCreateParams"
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_SAMPLING = ("temperature", "top_p", "top_k")
"""Gone from the SDK's types, but older models take them."""
_THOUGHTS = ("thinking", "redacted_thinking")
_STOP_REASONS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "refusal",
}
_ERROR_TYPES = {401: "authentication_error", 404: "not_found_error"}


def check_input_schema(schema, where):
    if any(key in schema for key in UNIONS):
        raise Refusal(f"{where}: input_schema does not support oneOf, allOf, or anyOf at the top level")
    if schema.get("type") != "object":
        raise Refusal(
            f"{where}.type: " + ("Input should be 'object'" if "type" in schema else "Field required")
        )


def check_strict_schema(schema, where):
    for fault in anthropic_strict_faults(schema):
        raise Refusal(f"{where}: {fault}")


def check_call_id(call_id, where):
    if not re.fullmatch(r"[a-zA-Z0-9_-]+", call_id):
        raise Refusal(f"{where}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'")


def check_breakpoints(count):
    if count > 4:
        raise Refusal(f"A maximum of 4 blocks with cache_control may be provided. Found {count}.")


def thinking_type(body):
    return body.get("thinking", {}).get("type")


def _blocks(message, *kinds):
    return [block for block in parts_of(message["content"]) if not kinds or block["type"] in kinds]


def _turns(body):
    """The messages with their places, neighbours of one role joined as the API joins them."""
    turns = []
    for index, message in enumerate(body["messages"]):
        if turns and turns[-1]["role"] == message["role"]:
            turns[-1]["content"] += _blocks(message)
        else:
            turns.append({"index": index, "role": message["role"], "content": _blocks(message)})
    return turns


def _flat(body, messages):
    """Tools, system text and messages as one list of blocks, less the thinking."""
    blocks = [
        {**block, "role": m["role"]}
        for m in messages
        for block in _blocks(m)
        if block["type"] not in _THOUGHTS
    ]
    return [*body.get("tools", []), *parts_of(body.get("system")), *blocks]


class MessagesProvider(Provider):
    format = "anthropic"
    sdk_types = (_PARAMS, _BETA_PARAMS)
    binds_prefix = False
    redacts = False
    """Whether each thinking block is followed by a redacted one."""
    default_display = "summarized"

    def endpoints(self):
        return {"/messages": self.messages}

    def error_body(self, refusal):
        error = {
            "type": _ERROR_TYPES.get(refusal.status, "invalid_request_error"),
            "message": refusal.message,
        }
        return {"type": "error", "error": error, "request_id": f"req_{secrets.token_hex(12)}"}

    def check_headers(self, headers):
        # The documentation names x-api-key, and the SDK sends a bearer token.
        if self.api_key != headers.get("x-api-key", headers.get("Authorization", "").removeprefix("Bearer ")):
            raise Refusal(
                "invalid x-api-key" if "x-api-key" in headers else "x-api-key header is required", 401
            )
        if headers.get("anthropic-version") not in ("2023-06-01", "2026-10-21"):
            raise Refusal("anthropic-version: header is required")

    def check_settings(self, body):
        """The model's own rules."""
        raise NotImplementedError

    def thinking(self, body):
        raise NotImplementedError

    def messages(self, body):
        self._check_shape(body)
        self.check_model(body["model"])
        if body["max_tokens"] > self.output_limit:
            raise self.cap_too_large(body["max_tokens"])
        self._check_schemas(body)
        self._check_content(body)
        self._check_pairs(_turns(body))
        self.check_settings(body)
        self._check_thoughts(body)
        answer = self.generate(body, self._prompt(body))
        if not isinstance(answer, Answer):
            return answer
        content = list(self._content(body, answer))
        message = {
            "id": f"msg_{secrets.token_hex(12)}",
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": [block for block, _ in content],
            "stop_reason": _STOP_REASONS.get(answer.finish, answer.finish),
            "stop_sequence": None,
            "usage": {
                "input_tokens": answer.usage.input - answer.usage.cache_read - answer.usage.cache_written,
                "cache_read_input_tokens": answer.usage.cache_read,
                "cache_creation_input_tokens": answer.usage.cache_written,
                "output_tokens": answer.usage.output,
            },
        }
        if not body.get("stream"):
            return Whole(message, answer.pauses)
        return Raw([e if is_pause(e) else named_event(e) for e in _events(message, content, answer.opening)])

    def _check_shape(self, body):
        params = _BETA_PARAMS if _BINDING_BETA in body.headers.get("anthropic-beta", "") else _PARAMS
        try:
            check_type({key: value for key, value in body.items() if key not in _SAMPLING}, sdk_type(params))
        except Mismatch as mismatch:
            texts = {"missing": "Field required", "unknown": "Extra inputs are not permitted"}
            text = texts.get(mismatch.kind, f"Input should be {mismatch.expected}")
            raise Refusal(f"{mismatch.dotted}: {text}") from None
        if not body["messages"]:
            raise Refusal("messages: at least one message is required")
        if body["messages"][0]["role"] == "system":
            raise Refusal(
                'messages: Unexpected role "system". The Messages API accepts a top-level `system` parameter.'
            )

    def _check_schemas(self, body):
        names = [tool["name"] for tool in body.get("tools", [])]
        if len(set(names)) < len(names):
            raise Refusal("tools: Tool names must be unique.")
        for index, tool in enumerate(body.get("tools", [])):
            if not re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", tool["name"]):
                raise Refusal(
                    f"tools.{index}.custom.name: String should match pattern '^[a-zA-Z0-9_-]{{1,128}}$'"
                )
            check_input_schema(tool["input_schema"], f"tools.{index}.custom.input_schema")
            if tool.get("strict"):
                check_strict_schema(tool["input_schema"], f"tools.{index}.custom")
        if wanted := body.get("output_config", {}).get("format"):
            check_strict_schema(wanted["schema"], "output_config.format.schema")

    def _check_content(self, body):
        check_breakpoints(breakpoints(_flat(body, body["messages"])) + bool(body.get("cache_control")))
        for block in parts_of(body.get("system") or []):
            self._check_block(block, "system")
        for index, message in enumerate(body["messages"]):
            if not message["content"]:
                raise Refusal(
                    f"messages.{index}: all messages must have non-empty content except for the optional "
                    "final assistant message"
                )
            for number, block in enumerate(_blocks(message)):
                self._check_block(block, f"messages.{index}.content.{number}")

    def _check_block(self, block, where):
        if block["type"] == "text" and not block["text"].strip():
            need = "contain non-whitespace text" if block["text"] else "be non-empty"
            raise Refusal(f"{where.partition('.')[0]}: text content blocks must {need}")
        if block["type"] == "image" and block["source"]["type"] == "base64":
            self.check_image(block["source"]["media_type"], block["source"]["data"], where)
        if block["type"] == "tool_use":
            check_call_id(block["id"], where)
        if block["type"] == "tool_result":
            if block.get("is_error") and not block.get("content"):
                raise Refusal(f"{where}.tool_result: content cannot be empty if `is_error` is true")
            for number, inner in enumerate(
                block["content"] if isinstance(block.get("content"), list) else []
            ):
                self._check_block(inner, f"{where}.tool_result.content.{number}")

    def _check_pairs(self, turns):
        ids = [block["id"] for turn in turns for block in _blocks(turn, "tool_use")]
        if len(set(ids)) < len(ids):
            raise Refusal("messages: `tool_use` ids must be unique")
        waiting, asked_at = [], 0
        for turn in [*turns, {"index": None, "content": []}]:
            for number, block in enumerate(turn["content"]):
                if block["type"] != "tool_result":
                    if waiting:
                        break
                elif block["tool_use_id"] in waiting:
                    waiting.remove(block["tool_use_id"])
                else:
                    raise Refusal(
                        f"messages.{turn['index']}.content.{number}: unexpected `tool_use_id` found in "
                        f"`tool_result` blocks: {block['tool_use_id']}. Each `tool_result` block must have "
                        "a corresponding `tool_use` block in the previous message."
                    )
            if waiting:
                raise Refusal(
                    f"messages.{asked_at}: `tool_use` ids were found without `tool_result` blocks "
                    f"immediately after: {', '.join(waiting)}. Each `tool_use` block must have a "
                    "corresponding `tool_result` block in the next message."
                )
            waiting, asked_at = [block["id"] for block in _blocks(turn, "tool_use")], turn["index"]

    def _prefix(self, body, messages):
        text = json.dumps(without_breakpoints(_flat(body, messages)), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16] if self.binds_prefix else ""

    def _check_thoughts(self, body):
        binding = body.get("thinking", {}).get("block_binding") or {}
        for index, message in enumerate(body["messages"]):
            blocks = _blocks(message)
            if not _blocks(message, *_THOUGHTS):
                continue
            where, first = f"messages.{index}.content.0", blocks[0]
            expected = list(_THOUGHTS[: 1 + self.redacts])
            signature, _, prefix = first.get("signature", "").partition("/")
            if first["type"] == "thinking" and not self.signed(signature, first["thinking"]):
                raise Refusal(f"{where}: Invalid `signature` in `thinking` block")
            if [block["type"] for block in blocks[: len(expected)]] != expected:
                raise Refusal(
                    f"{where}: `thinking` or `redacted_thinking` blocks in the latest assistant message "
                    "cannot be modified. These blocks must remain as they were in the original response."
                )
            if self.redacts and not self.signed(blocks[1]["data"], first["signature"]):
                raise Refusal(f"messages.{index}.content.1: Invalid `data` in `redacted_thinking` block")
            if blocks[-1]["type"] in _THOUGHTS:
                raise Refusal(
                    f"messages.{index}: The final block in an assistant message cannot be `thinking`."
                )
            if prefix == self._prefix(body, body["messages"][:index]):
                self.replayed.append(first["signature"])
            elif binding.get("prefix_mismatch_behavior") != "drop_block":
                raise Refusal(
                    f"{where}: Invalid `signature` in `thinking` block. The block is bound to a different "
                    "conversation."
                )

    def _prompt(self, body):
        messages = [{"role": "system", "content": body["system"]}] if body.get("system") else []
        for turn in _turns(body):
            for result in _blocks(turn, "tool_result"):
                content = _chat_content(parts_of(result.get("content")))
                messages.append({"role": "tool", "tool_call_id": result["tool_use_id"], "content": content})
            message = {"role": turn["role"], "content": _chat_content(_blocks(turn, "text", "image"))}
            for use in _blocks(turn, "tool_use"):
                function = {"name": use["name"], "arguments": json.dumps(use["input"])}
                message.setdefault("tool_calls", []).append(
                    {"id": use["id"], "type": "function", "function": function}
                )
            if message["content"] or "tool_calls" in message:
                messages.append(message)
        tools = [
            {
                "name": tool["name"],
                "description": tool.get("description", ""),
                "parameters": tool["input_schema"],
            }
            for tool in body.get("tools", [])
        ]
        schema = (body.get("output_config", {}).get("format") or {}).get("schema")
        named = schema and {"name": schema.get("title", "untitled"), "schema": schema, "strict": True}
        blocks = _flat(body, body["messages"])
        if body.get("cache_control"):
            blocks[-1] = {**blocks[-1], "cache_control": body["cache_control"]}
        tools = [{"type": "function", "function": tool} for tool in tools]
        return Prompt(messages, tools, body["max_tokens"], self.thinking(body), named, cache_blocks=blocks)

    def _content(self, body, answer):
        """Each content block, with the deltas that build it."""
        for block in answer.blocks:
            if block.kind == "text":
                yield {"type": "text", "text": block.text}, _deltas(block, "text_delta", "text")
            elif block.kind == "call":
                use = {"type": "tool_use", "id": block.id, "name": block.name, "input": _object(block.text)}
                opening = {"type": "input_json_delta", "partial_json": ""}
                # A call with no arguments has only this empty delta.
                rest = _deltas(block, "input_json_delta", "partial_json") if block.text != "{}" else []
                yield use, [opening, *rest]
            else:
                shown = (body.get("thinking", {}).get("display") or self.default_display) != "omitted"
                text = block.text if shown else ""
                signature = f"{self.sign(text)}/{self._prefix(body, body['messages'])}"
                deltas = [d for d in _deltas(block, "thinking_delta", "thinking") if shown or is_pause(d)]
                deltas.append({"type": "signature_delta", "signature": signature})
                yield {"type": "thinking", "thinking": text, "signature": signature}, deltas
                if self.redacts:
                    yield {"type": "redacted_thinking", "data": self.sign(signature)}, []


def _deltas(block, kind, field):
    return block.stream(lambda text: {"type": kind, field: text})


def _object(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return {}


def _chat_content(blocks):
    if all(block["type"] == "text" for block in blocks):
        return "\n".join(block["text"] for block in blocks)
    return [block if block["type"] == "text" else _chat_image(block["source"]) for block in blocks]


def _chat_image(source):
    url = source.get("url") or f"data:{source['media_type']};base64,{source['data']}"
    return {"type": "image_url", "image_url": {"url": url}}


def _events(message, content, opening):
    usage = message["usage"]
    begun = message | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": begun}
    yield {"type": "ping"}
    yield from opening
    blank = {"text": "", "thinking": "", "signature": "", "input": {}}
    for index, (block, deltas) in enumerate(content):
        empty = {key: blank.get(key, value) for key, value in block.items()}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for delta in deltas:
            yield (
                delta if is_pause(delta) else {"type": "content_block_delta", "index": index, "delta": delta}
            )
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": usage["output_tokens"]}}
    yield {"type": "message_stop"}
