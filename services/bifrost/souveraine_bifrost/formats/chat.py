"""The wire format of OpenAI's Chat Completions API, which nearly every provider speaks."""

import json
import re
from typing import Any

from souveraine.v1.messages_pb2 import Usage
from souveraine_bifrost.errors import parse_error
from souveraine_bifrost.formats.base import WireFormat, reported_cost, token_count
from souveraine_bifrost.quirks.call import Call, JsonFormat
from souveraine_bifrost.quirks.dialect import Dialect, Quirk
from souveraine_bifrost.quirks.json_values import Json
from souveraine_bifrost.quirks.output_cap import thinking_off, thinking_on
from souveraine_bifrost.quirks.turns import Content, Image, Turn
from souveraine_bifrost.replies.reply import FinishReason

_FINISH_REASONS: dict[str, FinishReason] = {
    **dict.fromkeys(("length", "max_tokens", "model_length"), "length"),
    **dict.fromkeys(("content_filter", "sensitive"), "content_filter"),
}
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
"""What Gemini takes on a call that it did not make."""
_CACHE = {"type": "ephemeral"}
_THINKING_SWITCH = re.compile(r"(deepseek|kimi|glm)-[\w.-]+")
"""Models that their makers' APIs turn on and off with `thinking`."""


class ChatCompletions(WireFormat):
    name, path, answer_name = "chat", "/chat/completions", "chat completion"

    def body(self, call: Call) -> Json:
        dialect = call.dialect
        body: Json = {"model": call.model, "stream": True, "messages": _messages(call)}
        if "stream_options" not in dialect.refused:
            body["stream_options"] = {"include_usage": True}
        if call.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in call.tools]
            body["parallel_tool_calls"] = call.parallel_tool_calls
            body["tool_choice"] = "required" if call.forced else None
        newer_name = Quirk.MAX_COMPLETION_TOKENS in dialect.quirks
        body["max_completion_tokens" if newer_name else "max_tokens"] = call.max_tokens
        body["temperature"] = call.temperature
        body["verbosity"], body["frequency_penalty"] = call.verbosity, call.frequency_penalty
        body["response_format"] = call.answer and _response_format(call.answer)
        if _is_openrouter(call):
            # It would cut the middle out of a prompt that overflows a small window.
            body["plugins"] = [{"id": "context-compression", "enabled": False}]
        return {key: value for key, value in (body | _reasoning(call)).items() if value is not None}

    def _read(self, event: Json) -> None:
        if usage := event.get("usage"):
            self.reply.usage = _usage(usage)  # Some send a running total, so the last one counts.
        for choice in (event.get("choices") or ())[:1]:
            if choice.get("error") or choice.get("finish_reason") == "error":
                raise parse_error(json.dumps(choice.get("error") or "it stopped with an error"))
            self._read_delta(choice.get("delta") or choice.get("message") or {})
            if reason := choice.get("finish_reason"):
                self.reply.finish_reason = _FINISH_REASONS.get(str(reason).partition(":")[0], "stop")

    def _read_delta(self, delta: Json) -> None:
        reply = self.reply
        details = [dict(detail) for detail in delta.get("reasoning_details") or ()]
        if details:
            reply.details += details
            reply.count(len(str(details)))
        # Providers repeat the same reasoning in several fields.
        if field := next((name for name in ("reasoning_content", "reasoning") if delta.get(name)), None):
            reply.reasoning_field = field
            reply.add_reasoning(delta[field])
        elif details and not reply.reasoning_field:
            reply.add_reasoning("".join(d.get("text") or d.get("summary") or "" for d in details))
        content = delta.get("content") or delta.get("refusal") or ""
        if isinstance(content, list):
            thoughts = (thought for part in content for thought in part.get("thinking") or ())
            reply.add_reasoning("".join(thought.get("text") or "" for thought in thoughts))
            content = "".join(part.get("text") or "" for part in content)
        if content:
            reply.add_text(content)
        for call in delta.get("tool_calls") or ():
            function, extra = call.get("function") or {}, call.get("extra_content")
            call_id, name = str(call.get("id") or ""), str(function.get("name") or "")
            part = {"call": "", "extra_content": extra} if extra else None
            reply.add_call(call.get("index"), call_id, name, function.get("arguments"), part)


FORMAT = ChatCompletions


def _is_openrouter(call: Call) -> bool:
    return (call.provider.base_url or "").startswith("https://openrouter.ai/")


def _reasoning(call: Call) -> Json:
    reasoning, refused = call.reasoning, call.dialect.refused
    if call.tools and Quirk.TOOLS_WITHOUT_REASONING in call.dialect.quirks:
        return {"reasoning_effort": "none"}
    if (
        _is_openrouter(call)
        and reasoning.budget_tokens
        and thinking_on(reasoning)
        and "reasoning" not in refused
    ):
        return {"reasoning": {"max_tokens": reasoning.budget_tokens}}
    switch = "disabled" if thinking_off(reasoning) else "enabled" if thinking_on(reasoning) else ""
    if switch and _THINKING_SWITCH.fullmatch(call.model) and f"thinking={switch}" not in refused:
        effort = call.effort if reasoning.effort and switch == "enabled" else ""
        return {"thinking": {"type": switch}, "reasoning_effort": effort or None}
    return {"reasoning_effort": call.effort or None}


def _response_format(answer: JsonFormat) -> Json | None:
    if answer.mode in ("json_object", "prompt"):
        return {"type": "json_object"} if answer.mode == "json_object" else None
    strict = {"strict": True} if answer.mode == "strict" else {}
    return {"type": "json_schema", "json_schema": {"name": answer.name, "schema": answer.schema, **strict}}


def _messages(call: Call) -> list[Json]:
    """The wire messages: one system message first and no role twice in a row, for strict templates."""
    wire: list[Json] = [{"role": "system", "content": [call.system]}] if call.system else []
    dialect = call.dialect
    last, always_reasons = "", Quirk.REASONING_ALWAYS in dialect.quirks
    for turn in call.turns:
        before, last = last, turn.role
        if last == "tool":
            wire.append({"role": "tool", "tool_call_id": turn.call_id, "content": turn.pieces})
            continue
        if before == "tool" and last == "user" and Quirk.REPLY_AFTER_RESULTS in dialect.quirks:
            wire.append({"role": "assistant", "content": ["I have the result."]})
        if before == last:
            wire[-1]["content"] = [*wire[-1]["content"], *turn.pieces]
        else:
            wire.append({"role": last, "content": turn.pieces})
        if last == "assistant" and (turn.calls or always_reasons):
            wire[-1].update(_reply_fields(turn, dialect))
    content = _content if call.has_images else "\n\n".join
    for entry in wire:
        entry["content"] = content(entry["content"])
    # Behind OpenRouter and other proxies, Claude still caches only what is marked.
    if call.model.startswith("anthropic/") and "cache_control" not in dialect.refused:
        for entry in wire[:1] if call.single_question else (wire[0], wire[-1]):
            _mark_for_cache(entry)
    return wire


def _content(pieces: list[Any]) -> str | list[Json]:
    return "\n\n".join(pieces) if Image not in map(type, pieces) else [_part(piece) for piece in pieces]


def _part(piece: Content) -> Json:
    if isinstance(piece, Image):
        detail = {"detail": piece.detail} if piece.detail else {}
        return {"type": "image_url", "image_url": {"url": piece.url, **detail}}
    return {"type": "text", "text": piece}


def _mark_for_cache(entry: Json) -> None:
    if content := entry["content"]:
        entry["content"] = content if isinstance(content, list) else [_part(content)]
        entry["content"][-1]["cache_control"] = _CACHE


def _reply_fields(turn: Turn, dialect: Dialect) -> Json:
    fields: Json = {}
    if Quirk.REASONING_ALWAYS in dialect.quirks:
        fields["reasoning_content"] = turn.reasoning or " "
    elif turn.reasoning and turn.calls:
        fields[dialect.reasoning_field] = turn.reasoning
    if not turn.calls:
        return fields
    if turn.details:
        fields["reasoning_details"] = json.loads(turn.details)
    extras = {part.get("call"): part.get("extra_content") for part in turn.parts}
    calls = fields["tool_calls"] = []
    for call in turn.calls:
        function = {"name": call.name, "arguments": call.arguments}
        calls.append({"id": call.id, "type": "function", "function": function})
        if (extra := extras.get(call.stored_id)) and "extra_content" not in dialect.refused:
            calls[-1]["extra_content"] = extra
    if Quirk.SIGNED_CALLS in dialect.quirks:
        calls[0].setdefault("extra_content", _UNSIGNED)
    return {key: value for key, value in fields.items() if key not in dialect.refused}


def _usage(usage: Json) -> Usage:
    prompt, completion = token_count(usage, "prompt_tokens"), token_count(usage, "completion_tokens")
    # Gemini and xAI count thought only in the total.
    unlisted = (
        max(0, token_count(usage, "total_tokens") - prompt - completion) if prompt and completion else 0
    )
    return Usage(
        prompt_tokens=prompt,
        completion_tokens=completion + unlisted,
        cached_tokens=token_count(usage, "prompt_tokens_details", "cached_tokens")
        or token_count(usage, "prompt_cache_hit_tokens"),
        cache_write_tokens=token_count(usage, "prompt_tokens_details", "cache_write_tokens"),
        reasoning_tokens=token_count(usage, "completion_tokens_details", "reasoning_tokens") or unlisted,
        dollars=reported_cost(usage),
    )
