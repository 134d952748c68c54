"""`Reply`: collects what a wire format reads, and turns it into deltas and a checked completion."""

import json
from typing import Any, Literal

from souveraine.domain.json_schema import schema_violation
from souveraine.domain.messages import IMAGE_TOKENS, new_message, tokens_of
from souveraine.domain.text import clean_json, estimate_tokens
from souveraine.errors import Invalid
from souveraine.v1.bifrost_pb2 import FAILURE_KIND_REFUSED, ChatDelta, ChatRequest, Completion
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ProviderState, Usage
from souveraine_bifrost.errors import ModelError, invalid
from souveraine_bifrost.quirks.call import asked_schema
from souveraine_bifrost.quirks.json_tools import Envelope
from souveraine_bifrost.quirks.json_values import Json, parse_object
from souveraine_bifrost.quirks.strict_schema import without_added_nulls
from souveraine_bifrost.quirks.turns import wire_name
from souveraine_bifrost.replies.buffers import TextBuffer, ToolCallBuffer, joined_details, storable
from souveraine_bifrost.replies.json_answer import find_json
from souveraine_bifrost.replies.thinking_tags import Split, ThinkingTags

MAX_REPLY_CHARACTERS = 2_000_000

FinishReason = Literal["", "stop", "length", "content_filter"]


class Reply:
    def __init__(
        self, request: ChatRequest, *, enveloped: bool = False, opens_thinking: bool = False
    ) -> None:
        self.size = 0
        """Characters received. Keep-alives add none, so they do not count as progress."""
        self.finish_reason: FinishReason = ""
        self.done = False
        """The provider has said that nothing follows."""
        self.usage = Usage()
        """As the provider has reported it."""
        self.reasoning_field = ""
        self.details: list[Json] = []
        self.parts: list[Json] = []
        """The reply's blocks in order, which the provider wants back. See `ProviderState.parts`."""
        self.prefix = ""
        self._request = request
        self._envelope = Envelope() if enveloped else None
        self._tags = ThinkingTags(expect_closer=opens_thinking)
        self._text, self._reasoning, self._calls = TextBuffer(), TextBuffer(), ToolCallBuffer()
        self._reasoned_apart = False
        self._restated = False
        self._answer_size = 0

    def add_text(self, text: str) -> None:
        self.count(len(text))
        self._add_split(self._tags.feed(text))

    def add_reasoning(self, text: str) -> None:
        self.count(len(text))
        self._reasoning.add(text)
        if text:
            self._reasoned_apart, self._tags.expect_closer = True, False

    def add_call(
        self,
        index: object,
        call_id: str = "",
        name: str = "",
        arguments: Any = None,
        part: Json | None = None,
    ) -> None:
        """Adds a fragment of a tool call. `part` is what the provider wants back with the call."""
        added = self._calls.add(index, call_id, name, arguments, part)
        self._answer_size += added
        self.count(added)
        if part is not None:
            self.parts.append(part)

    def count(self, characters: int) -> None:
        self.size += characters
        if self.size > MAX_REPLY_CHARACTERS:
            raise invalid(f"sent a reply of more than {MAX_REPLY_CHARACTERS:,} characters")

    def _add_split(self, split: Split) -> None:
        if split.retracts:
            self._restated |= self._text.begun
            self._text, self._answer_size = TextBuffer(), 0
            self._envelope = self._envelope and Envelope()
        # Some providers give the same reasoning in a field and in tags.
        if not self._reasoned_apart:
            self._reasoning.add(split.reasoning)
        self._answer_size += len(split.text)
        self._text.add(self._envelope.feed(split.text) if self._envelope else split.text)

    def take_delta(self) -> ChatDelta | None:
        """What has arrived since the last delta. JSON is held back until it has been checked."""
        if self._restated:
            return None
        text = "" if self._request.HasField("schema") else self._text.take()
        reasoning = self._reasoning.take()
        return ChatDelta(text=text, reasoning=reasoning) if text or reasoning else None

    def finish(self) -> None:
        """Releases what was held back in case more would follow."""
        if not self.finish_reason:
            if self.done and not self.size:
                raise invalid("answered with nothing")
            raise ModelError("stopped before the reply was finished", transient=True)
        self._add_split(self._tags.finish(cut_short=self.finish_reason == "length"))
        if self._envelope:
            text, call = self._envelope.finish()
            self._text.add(text)
            if call:
                self._calls.add("envelope", "", *call, None)

    @property
    def has_calls(self) -> bool:
        return bool(self._calls)

    @property
    def only_closed_thinking(self) -> bool:
        return self._tags.only_closed

    @property
    def thought(self) -> bool:
        sealed = any("type" in part for part in self.parts)
        return bool(sealed or self.usage.reasoning_tokens or self._reasoning.whole().strip())

    def starved(self, cap: int) -> bool:
        """Whether thought, shown or not, used up the cap before the answer could."""
        return self.finish_reason == "length" and self._answer_size < cap

    def ignored_schema(self) -> bool:
        """Whether the answer is one that decoding by the schema could not have given."""
        if self.finish_reason != "stop" or self._calls or not self._request.HasField("schema"):
            return False
        text, schema = self._text.whole().strip(), asked_schema(self._request)
        return bool(text and schema.get("required")) and not _shares_keys(parse_object(text), schema)

    def spent(self) -> Usage:
        """The reply's token usage, estimated where the provider gave no count."""
        usage = Usage()
        usage.CopyFrom(self.usage)
        usage.estimated = not (usage.prompt_tokens and usage.completion_tokens and self.finish_reason)
        usage.prompt_tokens = usage.prompt_tokens or _prompt_estimate(self._request)
        if usage.estimated and not (usage.completion_tokens and self.finish_reason):
            usage.completion_tokens = max(usage.completion_tokens, (self.size * 2 + 6) // 7)
        return usage

    def completion(self, handle: str, owner: str = "") -> Completion:
        if self.finish_reason == "content_filter":
            raise ModelError("declined to answer (its content filter)", FAILURE_KIND_REFUSED)
        request, text, reasoning = self._request, self._text.whole(), self._reasoning.whole()
        used_ids = (call.id for message in request.messages for call in message.tool_calls)
        names = {wire_name(tool.name): tool.name for tool in request.tools} if self._calls else {}
        calls = self._calls.finish(used_ids, names)
        if request.HasField("schema") and not calls:
            text = self._json(text, reasoning)
        reply = new_message(ROLE_ASSISTANT, text if text.strip() else "")
        if not reply.content and not calls:
            what = "reasoning and no reply" if reasoning.strip() else "nothing"
            raise invalid(f"answered with {what} (finish reason: {self.finish_reason})")
        reply.tool_calls.extend(calls)
        reply.model, reply.reasoning = handle, reasoning
        reply.reasoning_details = joined_details(self.details)
        if self.parts:
            parts = storable(json.dumps(self.parts, ensure_ascii=False))
            reply.provider_state.CopyFrom(ProviderState(owner=owner, prefix=self.prefix, parts=parts))
        return Completion(
            reply=reply,
            cut_short=self.finish_reason == "length",
            prompt_truncated=self._prompt_truncated(),
            restated=self._restated,
        )

    def _json(self, text: str, reasoning: str) -> str:
        # Under a schema, some servers take the whole answer for reasoning.
        found = find_json(text if text.strip() or self.finish_reason != "stop" else reasoning)
        if found is None:
            if text.strip():
                cut = ": it was cut off at the output limit" if self.finish_reason == "length" else ""
                raise invalid(f"did not answer with JSON{cut}")
            return ""
        schema = asked_schema(self._request)
        try:
            value = without_added_nulls(clean_json(found[0]), schema, schema)
        except (Invalid, ValueError, RecursionError) as error:
            raise invalid(f"answered with JSON that cannot be used: {error}") from error
        if self._request.schema.exact and (reason := schema_violation(value, schema)):
            raise invalid(f"answered with JSON that does not fit the schema: {reason}")
        if schema.get("required") and not _shares_keys(value, schema):
            raise invalid("answered with JSON that does not fit the schema")
        return json.dumps(value, ensure_ascii=False)

    def _prompt_truncated(self) -> bool:
        # The estimate errs high, up to threefold in other scripts, and images may count for nothing.
        reported, sent = self.usage.prompt_tokens, self._request.estimated_prompt_tokens
        if not reported or sent < max(4 * reported, 2000):
            return False
        images = sum(part.HasField("image_url") for m in self._request.messages for part in m.content)
        return sent - images * IMAGE_TOKENS >= 4 * reported


def _shares_keys(value: Any, schema: Json) -> bool:
    return isinstance(value, dict) and bool(set(value).intersection(schema["required"]))


def _prompt_estimate(request: ChatRequest) -> int:
    return request.estimated_prompt_tokens or sum(map(tokens_of, request.messages)) + sum(
        estimate_tokens(tool.name + tool.description + tool.parameters) for tool in request.tools
    )
