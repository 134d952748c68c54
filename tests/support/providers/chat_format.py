"""Chat Completions. A provider departs from it by setting an attribute or extending a check."""

import re
import secrets

from tests.support.model_steps import Raw
from tests.support.providers.answer import Answer, is_pause
from tests.support.providers.provider import Prompt, Provider, Whole, parts_of
from tests.support.providers.refusal import Refusal
from tests.support.providers.sdk_types import Mismatch

CREATED = 1780000000
COMMON_FIELDS = {
    *("model", "messages", "stream", "stream_options", "temperature", "top_p", "n", "stop", "max_tokens"),
    *("tools", "tool_choice", "parallel_tool_calls", "response_format", "reasoning_effort"),
    *("presence_penalty", "frequency_penalty"),
}
_MESSAGE_FIELDS = {"role", "content", "name", "tool_calls", "tool_call_id"}


def with_role(body, role):
    return [(index, message) for index, message in enumerate(body["messages"]) if message["role"] == role]


def calls_of(message):
    return message.get("tool_calls") or []


def functions(body):
    return [tool["function"] for tool in body.get("tools") or []]


def format_type(body):
    return (body.get("response_format") or {}).get("type")


def schema_format(body):
    return body["response_format"]["json_schema"] if format_type(body) == "json_schema" else None


class ChatProvider(Provider):
    fields = None
    """The top-level fields that it knows. With None it ignores unknown ones, in messages too."""
    message_fields = _MESSAGE_FIELDS
    call_fields = frozenset({"id", "type", "function"})
    cap_fields = ("max_completion_tokens", "max_tokens")
    thought_field = None
    """Where its thought is shown, if it is."""
    whole_calls = False
    usage_unasked = False
    keep_alive = None
    owner = "system"

    def endpoints(self):
        return {"/chat/completions": self.chat}

    def pages(self):
        return {f"{self.prefix}/models": {"object": "list", "data": [self.listing()]}}

    def listing(self):
        return {"id": self.model, "object": "model", "created": CREATED, "owned_by": self.owner}

    def chat(self, body):
        try:
            self.check_shape(body)
        except Mismatch as mismatch:
            raise self.misshapen(mismatch) from None
        self.check_model(body["model"])
        self.check(body)
        answer = self.generate(body, self.prompt(body))
        if not isinstance(answer, Answer):
            return answer
        self.adjust(body, answer)
        head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": CREATED, "model": self.model}
        if body.get("stream"):
            return Raw(list(self._chunks(body, answer, {**head, "object": "chat.completion.chunk"})))
        choice = {"index": 0, "message": self._message(answer), "finish_reason": answer.finish}
        whole = {**head, "object": "chat.completion", "choices": [choice], "usage": self.usage(answer.usage)}
        return Whole(whole, answer.pauses)

    def check_shape(self, body):
        for name in ("model", "messages"):
            if not body.get(name):
                raise Mismatch("missing", (name,))
        self._check_keys(body, (), ("model",), self.fields)
        for index, message in enumerate(body["messages"]):
            path = ("messages", index)
            needed = {"tool": ("tool_call_id", "content"), "assistant": ()}.get(
                message.get("role"), ("content",)
            )
            self._check_keys(message, path, ("role", *needed), self.message_fields)
            if message["role"] not in ("system", "user", "assistant", "tool"):
                raise Mismatch("invalid", (*path, "role"), "'system', 'user', 'assistant' or 'tool'")
            for number, call in enumerate(calls_of(message)):
                self._check_keys(
                    call, (*path, "tool_calls", number), ("id", "type", "function"), self.call_fields
                )
                if not isinstance(call["function"].get("arguments"), str):
                    raise Mismatch(
                        "invalid", (*path, "tool_calls", number, "function", "arguments"), "a string"
                    )
        if named := schema_format(body):
            self._check_keys(named, ("response_format", "json_schema"), ("name", "schema"), None)

    def _check_keys(self, value, path, required, known):
        for name in required:
            if value.get(name) is None:
                raise Mismatch("missing", (*path, name))
        for name in value if self.fields and known else ():
            if name not in known:
                raise Mismatch("unknown", (*path, name))

    def misshapen(self, mismatch):
        where = mismatch.indexed
        text, code = {
            "missing": (f"Missing required parameter: '{where}'.", "missing_required_parameter"),
            "unknown": (f"Unknown parameter: '{where}'.", "unknown_parameter"),
            "invalid": (f"Invalid value for '{where}': expected {mismatch.expected}.", "invalid_value"),
        }[mismatch.kind]
        return Refusal(text, param=where, code=code)

    def check(self, body):
        self.check_pairs(body["messages"])
        for index, message in enumerate(body["messages"]):
            self._check_content(index, message)
        for index, function in enumerate(functions(body)):
            if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", function["name"]):
                where = f"tools[{index}].function.name"
                raise Refusal(f"Invalid '{where}': string does not match pattern '^[a-zA-Z0-9_-]{{1,64}}$'.")
        if "stream_options" in body and not body.get("stream"):
            raise Refusal("The 'stream_options' parameter is only allowed when 'stream' is enabled.")
        if self.output_limit and (self.cap(body) or 0) > self.output_limit:
            raise self.cap_too_large(self.cap(body))

    def check_pairs(self, messages):
        waiting = []
        for message in [*messages, {"role": "user"}]:
            if message["role"] == "tool":
                if message["tool_call_id"] not in waiting:
                    raise Refusal(
                        "Invalid parameter: messages with role 'tool' must be a response to a preceeding "
                        "message with 'tool_calls'."
                    )
                waiting.remove(message["tool_call_id"])
            elif waiting:
                raise Refusal(
                    "An assistant message with 'tool_calls' must be followed by tool messages responding to "
                    "each 'tool_call_id'. The following tool_call_ids did not have response messages: "
                    + ", ".join(waiting)
                )
            else:
                waiting = [call["id"] for call in calls_of(message)]

    def _check_content(self, index, message):
        if message.get("content") is None and not calls_of(message):
            raise Refusal("Invalid value for 'content': expected a string, got null.")
        if message.get("tool_calls") == []:
            raise Refusal(f"Invalid 'messages[{index}].tool_calls': empty array.", code="empty_array")
        for number, part in enumerate(parts_of(message.get("content"))):
            where = f"messages[{index}].content[{number}]"
            if part["type"] == "text":
                continue
            if part["type"] != "image_url":
                raise Refusal(f"Invalid value for '{where}.type': expected 'text' or 'image_url'.")
            if not self.sees_images:
                raise self.blind(index)
            if message["role"] != "user":
                raise Refusal(
                    f"Invalid 'messages[{index}]'. Image URLs are only allowed for messages with role "
                    f"'user', but this message with role '{message['role']}' contains an image URL."
                )
            self.check_image_url(part["image_url"]["url"], where)

    def check_json_is_mentioned(self, body):
        texts = (part.get("text", "") for m in body["messages"] for part in parts_of(m.get("content")))
        if format_type(body) == "json_object" and not any("json" in text.lower() for text in texts):
            raise Refusal(
                "'messages' must contain the word 'json' in some form, to use 'response_format' of type "
                "'json_object'."
            )

    def blind(self, index):
        return Refusal("This model does not support image input.")

    def cap_too_large(self, cap):
        return Refusal(
            f"max_tokens is too large: {cap}. This model supports at most {self.output_limit} completion "
            f"tokens, whereas you provided {cap}.",
            param="max_tokens",
            code="invalid_value",
        )

    def cap(self, body):
        return next((body[name] for name in self.cap_fields if body.get(name)), None)

    def thinking(self, body):
        return self.thinks

    def prompt(self, body):
        messages = [{key: value for key, value in m.items() if value is not None} for m in body["messages"]]
        tools = body.get("tools") or []
        parts = [
            part for message in messages for part in [*parts_of(message.get("content")), *calls_of(message)]
        ]
        json_mode = format_type(body) == "json_object" and self.applies_schemas
        return Prompt(
            messages,
            tools,
            self.cap(body),
            self.thinking(body),
            schema_format(body),
            json_mode,
            tools + parts,
        )

    def adjust(self, body, answer):
        """For what a provider does to its model's answer."""

    def thought_delta(self, text):
        return {self.thought_field: text}

    def thought_ending(self, text):
        """What follows the last word of a thought."""
        return {}

    def whole_thought(self, text):
        return self.thought_delta(text)

    def call(self, block, index):
        return {"id": block.id, "type": "function", "function": {"name": block.name, "arguments": block.text}}

    def call_index(self, index):
        return index

    def usage(self, usage):
        return {
            "prompt_tokens": usage.input,
            "completion_tokens": usage.output,
            "total_tokens": usage.input + usage.output,
            "prompt_tokens_details": {"cached_tokens": usage.cache_read},
            "completion_tokens_details": {"reasoning_tokens": usage.thought},
        }

    def _message(self, answer):
        calls = [self.call(block, index) for index, block in enumerate(answer.all("call"))]
        message = {"role": "assistant", "content": answer.text("text") or (None if calls else "")}
        if self.thought_field and answer.all("thought"):
            message |= self.whole_thought(answer.text("thought"))
        return message | ({"tool_calls": calls} if calls else {})

    def _chunks(self, body, answer, head):
        def chunk(delta, finish=None):
            return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        if self.keep_alive:
            yield f"{self.keep_alive}\n\n"
        yield from answer.opening
        yield chunk({"role": "assistant", "content": ""})
        for delta in self._deltas(answer):
            yield delta if is_pause(delta) else chunk(delta)
        usage = {"usage": self.usage(answer.usage)}
        yield chunk({}, answer.finish) | (usage if self.usage_unasked else {})
        if not self.usage_unasked and (body.get("stream_options") or {}).get("include_usage"):
            yield {**head, "choices": [], **usage}
        yield "data: [DONE]\n\n"

    def _deltas(self, answer):
        for block in answer.all("thought"):
            if not self.thought_field:
                yield from filter(is_pause, block.pieces)
                continue
            yield from block.stream(self.thought_delta)
            if ending := self.thought_ending(block.text):
                yield ending
        for block in answer.all("text"):
            yield from block.stream(lambda text: {"content": text})
        for position, block in enumerate(answer.all("call")):
            index = self.call_index(position)
            call = {"index": index, **self.call(block, position)}
            if self.whole_calls:
                yield {"tool_calls": [call]}
                continue
            yield {"tool_calls": [{**call, "function": {"name": block.name, "arguments": ""}}]}
            for piece in block.pieces:
                yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
