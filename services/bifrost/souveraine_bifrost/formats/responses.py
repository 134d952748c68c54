"""The wire format of OpenAI's Responses API, with nothing stored at the provider."""

import json
from collections.abc import Iterator

from souveraine.v1.messages_pb2 import Usage
from souveraine_bifrost.errors import parse_error
from souveraine_bifrost.formats.base import WireFormat, reported_cost, token_count
from souveraine_bifrost.quirks.call import Call, JsonFormat
from souveraine_bifrost.quirks.json_values import Json
from souveraine_bifrost.quirks.turns import Content, Image, SentCall, Turn
from souveraine_bifrost.replies.reply import Reply

_SMALLEST_CAP = 16
_REASONING_FIELDS = ("type", "id", "summary", "encrypted_content")


class Responses(WireFormat):
    name, path, answer_name = "responses", "/responses", "response"

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._streamed: set[int] = set()
        """The items whose content came in deltas."""
        self._taken: set[int] = set()
        self._last_thought: object = None

    def body(self, call: Call) -> Json:
        refused = call.dialect.refused
        body: Json = {
            "model": call.model,
            "stream": True,
            "store": False,
            "instructions": call.system or None,
            "input": [item for turn in call.turns for item in _items(turn)],
            "include": ["reasoning.encrypted_content"],
            "prompt_cache_key": call.cache_key,
            "max_output_tokens": call.max_tokens and max(call.max_tokens, _SMALLEST_CAP),
            "temperature": None if call.single_question else call.temperature,
            "text": call.answer and _text_format(call.answer),
        }
        if call.verbosity:
            body["text"] = (body["text"] or {}) | {"verbosity": call.verbosity}
        if call.tools:
            # Strict is the default here, and would make every optional parameter required.
            body["tools"] = [{"type": "function", **tool, "strict": False} for tool in call.tools]
            body["parallel_tool_calls"] = call.parallel_tool_calls
            body["tool_choice"] = "required" if call.forced else None
        if call.effort:
            shown = {} if call.effort == "none" or "summary" in refused else {"summary": "auto"}
            body["reasoning"] = {"effort": call.effort, **shown}
        return {key: value for key, value in body.items() if value is not None and key not in refused}

    def _read(self, event: Json) -> None:
        reply, index = self.reply, event.get("output_index", 0)
        match event.get("type") or event["object"]:
            case "response.output_text.delta" | "response.refusal.delta":
                self._streamed.add(index)
                reply.add_text(event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self._streamed.add(index)
                self._add_thought((index, event.get("summary_index")), event["delta"])
            case "response.function_call_arguments.delta":
                reply.count(len(event["delta"]))
            case "response.output_item.done":
                # Not the copy in `added`, whose encrypted content may be partial.
                self._take(index, event["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                self._end(event["response"])
            case "response":
                self._end(event)

    def _add_thought(self, paragraph: object, text: str) -> None:
        gap = "\n\n" if self._last_thought not in (None, paragraph) else ""
        self._last_thought = paragraph
        self.reply.add_reasoning(gap + text)

    def _take(self, index: int, item: Json) -> None:
        reply, streamed = self.reply, index in self._streamed
        self._taken.add(index)
        if item["type"] == "function_call":
            part = {"call": "", "id": item.get("id")}
            reply.add_call(index, str(item["call_id"]), str(item["name"]), item["arguments"], part)
        elif item["type"] == "message":
            text = "".join(part.get("text") or part.get("refusal") or "" for part in item["content"])
            reply.parts.append({"text_length": len(text), "id": item.get("id"), "phase": item.get("phase")})
            reply.add_text("" if streamed else text)
        elif item["type"] == "reasoning":
            for number, thought in enumerate(() if streamed else item.get("summary") or ()):
                self._add_thought((index, number), thought["text"])
            if sealed := item.get("encrypted_content"):
                reply.count(len(sealed))
                reply.parts.append({name: item.get(name) or [] for name in _REASONING_FIELDS})

    def _end(self, response: Json) -> None:
        reply = self.reply
        if usage := response.get("usage"):
            reply.usage = _usage(usage)
        if response.get("error") or response.get("status") == "failed":
            raise parse_error(json.dumps(response.get("error") or "it stopped with an error"))
        for index, item in enumerate(response.get("output") or ()):
            if index not in self._taken:
                self._take(index, item)
        reason = (response.get("incomplete_details") or {}).get("reason")
        reply.finish_reason = (
            "content_filter" if reason == "content_filter" else "length" if reason else "stop"
        )
        reply.done = True


FORMAT = Responses


def _text_format(answer: JsonFormat) -> Json | None:
    if answer.mode in ("json_object", "prompt"):
        return {"format": {"type": "json_object"}} if answer.mode == "json_object" else None
    strict = answer.mode == "strict"
    return {"format": {"type": "json_schema", "name": answer.name, "schema": answer.schema, "strict": strict}}


def _items(turn: Turn) -> Iterator[Json]:
    if turn.role == "tool":
        yield {"type": "function_call_output", "call_id": turn.call_id, "output": turn.text}
        return
    if turn.role == "user":
        yield {"role": "user", "content": [_input_part(piece) for piece in turn.pieces]}
        return
    # A reasoning item is refused without the item that followed it, and that item's id without it.
    reasoned = any("encrypted_content" in part for part in turn.parts)
    thoughts: list[Json] = []
    for part, content in turn.in_order():
        if content is None:
            thoughts.append(part)
            continue
        yield from thoughts
        thoughts = []
        own_id = {"id": part["id"]} if reasoned and part.get("id") else {}
        if isinstance(content, SentCall):
            call = {"call_id": content.id, "name": content.name, "arguments": content.arguments}
            yield {"type": "function_call", **own_id, **call}
            continue
        message: Json = {"role": "assistant", "content": content}
        if own_id:
            text = {"type": "output_text", "text": content, "annotations": []}
            message |= {"type": "message", **own_id, "status": "completed", "content": [text]}
        yield message | {"phase": part["phase"]} if part.get("phase") else message


def _input_part(piece: Content) -> Json:
    if isinstance(piece, Image):
        return {"type": "input_image", "image_url": piece.url, "detail": piece.detail or "auto"}
    return {"type": "input_text", "text": piece}


def _usage(usage: Json) -> Usage:
    return Usage(
        prompt_tokens=token_count(usage, "input_tokens"),
        completion_tokens=token_count(usage, "output_tokens"),
        cached_tokens=token_count(usage, "input_tokens_details", "cached_tokens"),
        cache_write_tokens=token_count(usage, "input_tokens_details", "cache_write_tokens"),
        reasoning_tokens=token_count(usage, "output_tokens_details", "reasoning_tokens"),
        dollars=reported_cost(usage),
    )
