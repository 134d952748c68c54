"""Building a reply from the events of a streamed completion."""

import json
from typing import Any

from souveraine.messages import IMAGE_TOKENS, new_message, tokens_of
from souveraine.text import estimate_tokens
from souveraine.v1.bifrost_pb2 import ChatDelta, ChatRequest, Completion
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, Message, Usage
from souveraine_bifrost.failures import ModelError, invalid, refusal
from souveraine_bifrost.json_tools import Envelope
from souveraine_bifrost.pieces import Calls, Text, Thinking, joined_details

MAX_REPLY_CHARACTERS = 2_000_000


class Reply:
    def __init__(self, request: ChatRequest, *, enveloped: bool = False) -> None:
        self.size = 0
        """Characters received. Keep-alives add none, so they do not count as progress."""
        self.finish_reason = ""
        self.done = False
        """The provider has said that nothing follows."""
        self.reasoning_field = ""
        self._request = request
        self._envelope = Envelope() if enveloped else None
        self._thinking = Thinking()
        self._text, self._reasoning, self._calls = Text(), Text(), Calls()
        self._details: list[dict[str, Any]] = []
        self._usage = Usage()

    def read_line(self, line: bytes) -> None:
        """One line of an event stream. Not left to an SSE parser, which drops llama.cpp's `error:` lines."""
        field, _, value = line.decode("utf-8-sig", "replace").partition(":")
        if field == "error":
            raise refusal(value.strip())
        if field == "data" and (value := value.strip()):
            if value == "[DONE]":
                self.done = True
            else:
                self.read_event(value)

    def read_event(self, text: str) -> None:
        """One chunk, or the whole completion of a provider that does not stream."""
        try:
            event = json.loads(text)
            if event.get("error") or event.get("object") == "error":
                raise refusal(text)
            if usage := event.get("usage"):
                self._usage = _usage(usage)  # Some send a running total, so the last one counts.
            for choice in (event.get("choices") or ())[:1]:
                if choice.get("error") or choice.get("finish_reason") == "error":
                    raise refusal(json.dumps(choice.get("error") or "it stopped with an error"))
                self._read_delta(choice.get("delta") or choice.get("message") or {})
                self.finish_reason = choice.get("finish_reason") or self.finish_reason
        except (ValueError, TypeError, AttributeError, KeyError, RecursionError) as error:
            raise invalid(f"sent something that is no chat completion: {text}") from error
        if self.size > MAX_REPLY_CHARACTERS:
            raise invalid(f"sent a reply of more than {MAX_REPLY_CHARACTERS:,} characters")

    def _read_delta(self, delta: dict[str, Any]) -> None:
        details = [dict(detail) for detail in delta.get("reasoning_details") or ()]
        if details:
            self._details += details
            self.size += len(str(details))
        # Providers repeat the same reasoning in several fields, and in tags too.
        if field := next((name for name in ("reasoning_content", "reasoning") if delta.get(name)), None):
            self.reasoning_field = field
            self._reasoning.add(delta[field])
            self.size += len(delta[field])
        elif not self.reasoning_field:
            self._reasoning.add("".join(d.get("text") or d.get("summary") or "" for d in details))
        content = delta.get("content") or delta.get("refusal") or ""
        if isinstance(content, list):
            content = "".join(part.get("text") or "" for part in content)
        if content:
            self.size += len(content)
            self._add(*self._thinking.feed(content))
        for call in delta.get("tool_calls") or ():
            self.size += self._calls.add(call)

    def _add(self, thought: str, text: str) -> None:
        if not self.reasoning_field:
            self._reasoning.add(thought)
        self._text.add(self._envelope.feed(text) if self._envelope else text)

    def take_delta(self) -> ChatDelta | None:
        """All that has arrived since the last one."""
        text, reasoning = self._text.take(), self._reasoning.take()
        return ChatDelta(text=text, reasoning=reasoning) if text or reasoning else None

    def finish(self) -> None:
        """Releases what was held back in case more would follow."""
        if not self.finish_reason:
            if self.done and not self.size:
                raise invalid("answered with nothing")
            raise ModelError("stopped before the reply was finished", transient=True)
        self._add(*self._thinking.finish())
        if self._envelope:
            text, call = self._envelope.finish()
            self._text.add(text)
            if call:
                self._calls.add({"index": "envelope", "function": {"name": call[0], "arguments": call[1]}})

    def completion(self, handle: str) -> Completion:
        text = self._text.whole()
        calls = self._calls.finish(call.id for m in self._request.messages for call in m.tool_calls)
        reply = new_message(ROLE_ASSISTANT, text if text.strip() else "")
        reply.tool_calls.extend(calls)
        reply.model, reply.reasoning = handle, self._reasoning.whole()
        reply.reasoning_details = joined_details(self._details)
        if not reply.content and not calls:
            what = "reasoning and no reply" if reply.reasoning.strip() else "nothing"
            raise invalid(f"answered with {what} (finish reason: {self.finish_reason})")
        reply.usage.CopyFrom(self._usage)
        reply.usage.prompt_tokens = self._usage.prompt_tokens or _prompt_estimate(self._request)
        reply.usage.completion_tokens = self._usage.completion_tokens or _reply_estimate(reply)
        return Completion(
            reply=reply,
            cut_short=self.finish_reason in ("length", "max_tokens"),
            prompt_truncated=self._prompt_truncated(),
        )

    def _prompt_truncated(self) -> bool:
        # The estimate errs high, up to threefold in other scripts, and images may count for nothing.
        reported, sent = self._usage.prompt_tokens, self._request.estimated_prompt_tokens
        if not reported or sent < max(4 * reported, 2000):
            return False
        images = sum(part.HasField("image_url") for m in self._request.messages for part in m.content)
        return sent - images * IMAGE_TOKENS >= 4 * reported


def _usage(usage: dict[str, Any]) -> Usage:
    def count(source: Any, name: str) -> int:
        value = source.get(name) if isinstance(source, dict) else None
        return int(value) if isinstance(value, int | float) and 0 < value < 2**31 else 0

    return Usage(
        prompt_tokens=count(usage, "prompt_tokens"),
        completion_tokens=count(usage, "completion_tokens"),
        cached_tokens=count(usage.get("prompt_tokens_details"), "cached_tokens"),
        reasoning_tokens=count(usage.get("completion_tokens_details"), "reasoning_tokens"),
    )


def _prompt_estimate(request: ChatRequest) -> int:
    return request.estimated_prompt_tokens or sum(map(tokens_of, request.messages)) + sum(
        estimate_tokens(tool.name + tool.description + tool.parameters) for tool in request.tools
    )


def _reply_estimate(reply: Message) -> int:
    return tokens_of(reply) + (0 if reply.tool_calls else estimate_tokens(reply.reasoning))
