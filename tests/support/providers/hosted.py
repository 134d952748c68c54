"""Hosted providers that speak Chat Completions, each in its own dialect."""

import itertools
import json
import re
import secrets

from tests.support.providers.chat_format import (
    COMMON_FIELDS,
    CREATED,
    ChatProvider,
    calls_of,
    format_type,
    functions,
    with_role,
)
from tests.support.providers.messages_format import check_breakpoints, check_call_id, check_input_schema
from tests.support.providers.provider import breakpoints
from tests.support.providers.refusal import Refusal
from tests.support.providers.schemas import arrays_without_items


class ReplaysThought(ChatProvider):
    """Wants its `reasoning_content` back, as plain text that it cannot verify."""

    thinks = True
    thought_field = "reasoning_content"
    caches_unasked = True

    def __init__(self, **changes):
        super().__init__(**changes)
        self._thoughts = set()

    def thinking(self, body):
        return (body.get("thinking") or {}).get("type") != "disabled"

    def adjust(self, body, answer):
        self._thoughts.update(block.text for block in answer.all("thought"))
        given = (message.get("reasoning_content") for message in body["messages"])
        self.replayed += [text for text in given if text in self._thoughts]


class Kimi(ReplaysThought):
    model = "kimi-k2.5"
    window = 262_144
    owner = "moonshot"

    def listing(self):
        return super().listing() | {
            "context_length": self.window,
            "supports_image_in": True,
            "supports_reasoning": True,
        }

    def call_id(self, name, number):
        return f"functions.{name}:{number}"

    def check_window(self, tokens, cap):
        if tokens > self.window:
            raise Refusal(
                f"Invalid request: Your request exceeded model token limit: {self.window} (requested: "
                f"{tokens})"
            )

    def check(self, body):
        super().check(body)
        fixed = 1 if self.thinking(body) else 0.6
        if body.get("temperature", fixed) != fixed:
            raise Refusal(f"invalid temperature: only {fixed} is allowed for this model")
        for index, message in with_role(body, "assistant"):
            if not (message.get("content") or calls_of(message)):
                raise Refusal(
                    f"Invalid request: the message at position {index} with role 'assistant' must not be "
                    "empty"
                )
            if self.thinking(body) and calls_of(message) and not message.get("reasoning_content"):
                raise Refusal(
                    "thinking is enabled but reasoning_content is missing in assistant tool call message at "
                    f"index {index}"
                )


class DeepSeek(ReplaysThought):
    model = "deepseek-v4-pro"
    window = 1_000_000
    output_limit = 393_216
    sees_images = False
    cap_fields = ("max_tokens",)
    usage_unasked = True
    keep_alive = ": keep-alive"

    def listing(self):
        return {"id": self.model, "object": "model", "owned_by": "deepseek"}

    def blind(self, index):
        return Refusal(
            f"Failed to deserialize the JSON body into the target type: messages[{index}]: unknown variant "
            "`image_url`, expected `text`"
        )

    def cap_too_large(self, cap):
        return Refusal(f"Invalid max_tokens value, the valid range of max_tokens is [1, {self.output_limit}]")

    def check_window(self, tokens, cap):
        if (wanted := tokens + (cap or 0)) > self.window:
            raise Refusal(
                f"This model's maximum context length is {self.window} tokens. However, you requested "
                f"{wanted} tokens ({tokens} in the messages, {cap or 0} in the completion). Please reduce "
                "the length of the messages or completion."
            )

    def check(self, body):
        super().check(body)
        if format_type(body) == "json_schema":
            raise Refusal("This response_format type is unavailable now", code="invalid_request_error")
        self.check_json_is_mentioned(body)
        lacking = any(message.get("reasoning_content") is None for _, message in with_role(body, "assistant"))
        if lacking and body.get("tools") and self.thinking(body):
            text = "The `reasoning_content` in the thinking mode must be passed back to the API."
            raise Refusal(text, code="invalid_request_error")

    def usage(self, usage):
        cache = {
            "prompt_cache_hit_tokens": usage.cache_read,
            "prompt_cache_miss_tokens": usage.input - usage.cache_read,
        }
        return super().usage(usage) | cache


class Groq(ChatProvider):
    model = "llama-3.3-70b-versatile"
    window = 131_072
    output_limit = 32_768
    prefix = "/openai/v1"
    owner = "Meta"
    sees_images = False
    whole_calls = True
    fields = COMMON_FIELDS | {"max_completion_tokens", "seed", "user", "service_tier", "store", "metadata"}

    def listing(self):
        limits = {"context_window": self.window, "max_completion_tokens": self.output_limit}
        return super().listing() | {"active": True, "public_apps": None, **limits}

    def misshapen(self, mismatch):
        if mismatch.kind != "unknown":
            return super().misshapen(mismatch)
        *place, name = mismatch.path
        where = ".".join(map(str, place[:2]))
        text = f"property '{name}' is unsupported"
        return Refusal(
            f"'{where}' : for 'role:assistant' the following must be satisfied[('{where}' : {text})]"
            if where
            else text
        )

    def blind(self, index):
        return Refusal(f"messages[{index}].content must be a string", param=f"messages[{index}].content")

    def cap_too_large(self, cap):
        return Refusal(
            f"`max_tokens` must be less than or equal to `{self.output_limit}`, the maximum value for "
            "`max_tokens` is less than the `context_window` for this model",
            param="max_tokens",
        )

    def check_window(self, tokens, cap):
        if tokens > self.window:
            text = "Please reduce the length of the messages or completion."
            raise Refusal(text, param="messages", code="context_length_exceeded")

    def check(self, body):
        super().check(body)
        if format_type(body) == "json_schema":
            raise Refusal(
                "This model does not support response format `json_schema`.", param="response_format"
            )
        if body.get("reasoning_effort"):
            raise Refusal("`reasoning_effort` is not supported with this model", param="reasoning_effort")
        self.check_json_is_mentioned(body)


class Gemini(ChatProvider):
    model = "gemini-3.1-pro-preview"
    window = 1_048_576
    prefix = "/v1beta/openai"
    thinks = True
    whole_calls = True
    fields = COMMON_FIELDS | {"max_completion_tokens", "extra_body", "user"}
    message_fields = ChatProvider.message_fields | {"extra_content", "reasoning_content"}
    call_fields = ChatProvider.call_fields | {"extra_content"}

    def listing(self):
        return {
            "id": f"models/{self.model}",
            "object": "model",
            "owned_by": "google",
            "display_name": "Gemini 3.1 Pro",
        }

    def error_body(self, refusal):
        status = "NOT_FOUND" if refusal.status == 404 else "INVALID_ARGUMENT"
        return [{"error": {"code": refusal.status, "message": refusal.message, "status": status}}]

    def check_headers(self, headers):
        if headers.get("Authorization") != f"Bearer {self.api_key}":
            raise Refusal("API key not valid. Please pass a valid API key.")

    def check_model(self, name):
        if name.removeprefix("models/") != self.model:
            raise Refusal(f"models/{name} is not found for API version v1main, or is not supported.", 404)

    def misshapen(self, mismatch):
        if mismatch.kind != "unknown":
            return super().misshapen(mismatch)
        return Refusal(
            f'Invalid JSON payload received. Unknown name "{mismatch.path[-1]}": Cannot find field.'
        )

    def check_window(self, tokens, cap):
        if tokens > self.window:
            raise Refusal(
                f"The input token count ({tokens}) exceeds the maximum number of tokens allowed "
                f"({self.window})."
            )

    def check(self, body):
        super().check(body)
        for index, function in enumerate(functions(body)):
            where = f"* GenerateContentRequest.tools[0].function_declarations[{index}].parameters"
            schema = function.get("parameters", {"type": "object"})
            if schema.get("type") != "object":
                raise Refusal(f"{where}: schema should be of type OBJECT.")
            for path in arrays_without_items(schema):
                raise Refusal(f"{where}.properties[{path[-1]}].items: missing field.")
        # Of parallel calls only the first is signed. Stricter: Google looks at the current turn alone.
        for call in (calls_of(message)[0] for message in body["messages"] if calls_of(message)):
            signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
            if not signature:
                raise Refusal(
                    "Function call is missing a thought_signature in functionCall parts. This is required "
                    "for tools to work correctly, and missing thought_signature may lead to degraded model "
                    "performance."
                )
            if self.signed(signature, call["function"]["name"]):
                self.replayed.append(signature)
            elif signature != "skip_thought_signature_validator":
                raise Refusal("Corrupted thought signature.")

    def call_id(self, name, number):
        return f"function-call-{secrets.randbelow(10**19)}"

    def call(self, block, index):
        signed = {"extra_content": {"google": {"thought_signature": self.sign(block.name)}}}
        return super().call(block, index) | ({} if index else signed)

    def adjust(self, body, answer):
        if body.get("stream") and answer.finish == "tool_calls":
            answer.finish = "stop"


class Mistral(ChatProvider):
    model = "mistral-large-latest"
    window = 262_144
    owner = "mistralai"
    image_limit = 10 * 1024 * 1024
    whole_calls = True
    usage_unasked = True
    fields = COMMON_FIELDS | {"random_seed", "safe_prompt", "prompt_mode", "prompt_cache_key", "metadata"}
    call_fields = ChatProvider.call_fields | {"index"}

    def listing(self):
        able = {"completion_chat": True, "function_calling": True, "vision": True}
        return super().listing() | {"type": "base", "capabilities": able, "max_context_length": self.window}

    def error_body(self, refusal):
        return {"object": "error", **super().error_body(refusal)["error"]}

    def misshapen(self, mismatch):
        kind, text = {
            "missing": ("missing", "Field required"),
            "unknown": ("extra_forbidden", "Extra inputs are not permitted"),
            "invalid": ("value_error", f"Input should be {mismatch.expected}"),
        }[mismatch.kind]
        detail = {"detail": [{"type": kind, "loc": ["body", *mismatch.path], "msg": text}]}
        return Refusal(f"{mismatch.dotted}: {text}", 422, self.error_body(Refusal(detail)))

    def check_window(self, tokens, cap):
        if tokens > self.window:
            raise Refusal(
                f"Prompt contains {tokens} tokens and 0 draft tokens, too large for model with {self.window} "
                "maximum context length",
                type="invalid_request_invalid_args",
                code="3051",
            )

    def check(self, body):
        super().check(body)
        if body.get("reasoning_effort"):
            raise Refusal("reasoning_effort is not enabled for this model", code="3051")
        for _, message in with_role(body, "assistant"):
            if not (message.get("content") or calls_of(message)):
                raise Refusal(
                    "Assistant message must have either content or tool_calls, but not none.", code="3240"
                )
            for call in calls_of(message):
                if not re.fullmatch(r"[a-zA-Z0-9]{9}", call["id"]):
                    text = f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9."
                    raise Refusal(text, type="invalid_function_call", code="3280")
        order = {"type": "invalid_request_message_order", "code": "3230"}
        roles = [message["role"] for message in body["messages"]]
        for before, role in itertools.pairwise(roles):
            # Stricter for two user turns in a row, which only its models' own templates refuse.
            if (role, before) in {
                ("user", "tool"),
                ("user", "user"),
                ("system", "tool"),
                ("system", "assistant"),
            }:
                raise Refusal(f"Unexpected role '{role}' after role '{before}'", **order)
        if roles[-1] not in ("user", "tool"):
            text = (
                "Expected last role User or Tool (or Assistant with prefix True) for serving but got "
                f"{roles[-1]}"
            )
            raise Refusal(text, **order)

    def call_id(self, name, number):
        return secrets.token_hex(5)[:9]


class Fireworks(ChatProvider):
    model = "accounts/fireworks/models/kimi-k2p5"
    window = 262_144
    prefix = "/inference/v1"
    owner = "fireworks"
    default_cap = 2048
    thinks = True
    thought_field = "reasoning_content"
    usage_unasked = True
    fields = COMMON_FIELDS | {
        *("max_completion_tokens", "context_length_exceeded_behavior", "thinking", "reasoning_history"),
        *("top_k", "seed", "user", "prompt_cache_key", "metadata"),
    }
    message_fields = ChatProvider.message_fields | {"reasoning_content"}

    def listing(self):
        able = {"supports_chat": True, "supports_image_input": True, "supports_tools": True}
        return super().listing() | {"kind": "HF_BASE_MODEL", "context_length": self.window, **able}

    def misshapen(self, mismatch):
        if mismatch.kind != "unknown":
            return super().misshapen(mismatch)
        return Refusal(f"Extra inputs are not permitted, field: '{mismatch.indexed}'")

    def check_window(self, tokens, cap):
        if tokens > self.window:
            raise Refusal(f"The prompt is too long: {tokens}, model maximum context length: {self.window}")

    def check(self, body):
        super().check(body)
        if "max_tokens" in body and "max_completion_tokens" in body:
            raise Refusal("Cannot specify both max_tokens and max_completion_tokens")


class OpenRouter(ChatProvider):
    """In front of a Claude model, whose refusals it wraps."""

    model = "anthropic/claude-sonnet-4.6"
    window = 1_000_000
    prefix = "/api/v1"
    thinks = True
    thought_field = "reasoning"
    usage_unasked = True
    keep_alive = ": OPENROUTER PROCESSING"
    input_price, output_price = 0.000004, 0.00002
    """Not Anthropic's own prices, so that a test can tell whose figure was used."""

    def listing(self):
        return {
            "id": self.model,
            "name": "Anthropic: Claude Sonnet 4.6",
            "created": CREATED,
            "context_length": self.window,
            "architecture": {"input_modalities": ["text", "image"], "output_modalities": ["text"]},
            "pricing": {"prompt": f"{self.input_price:f}", "completion": f"{self.output_price:f}"},
            "top_provider": {"context_length": self.window, "max_completion_tokens": 128_000},
            "supported_parameters": ["max_tokens", "temperature", "tools", "reasoning", "structured_outputs"],
        }

    def error_body(self, refusal):
        return {"error": {"message": refusal.message, **refusal.fields, "code": refusal.status}}

    def check_window(self, tokens, cap):
        if (wanted := tokens + (cap or 0)) > self.window:
            raise Refusal(
                f"This endpoint's maximum context length is {self.window} tokens. However, you requested "
                f"about {wanted} tokens ({tokens} of text input, {cap or 0} in the output). Please reduce "
                "the length of either one.",
                metadata={"error_type": "context_length_exceeded"},
            )

    def check(self, body):
        super().check(body)
        try:
            self._check_upstream(body)
        except Refusal as refusal:
            raw = {"type": "error", "error": {"type": "invalid_request_error", "message": refusal.message}}
            metadata = {"raw": json.dumps(raw), "provider_name": "Anthropic"}
            refusal.body = self.error_body(Refusal("Provider returned error", metadata=metadata))
            raise

    def _check_upstream(self, body):
        check_breakpoints(breakpoints(self.prompt(body).cache_blocks))
        for index, function in enumerate(functions(body)):
            check_input_schema(
                function.get("parameters", {"type": "object"}), f"tools.{index}.custom.input_schema"
            )
        for index, message in with_role(body, "assistant"):
            for number, call in enumerate(calls_of(message)):
                check_call_id(call["id"], f"messages.{index}.content.{number}")
            # The details may come back as they were streamed, or joined.
            if details := message.get("reasoning_details"):
                signature = details[-1].get("signature")
                if not self.signed(signature, "".join(detail.get("text") or "" for detail in details)):
                    raise Refusal(f"messages.{index}.content.0: Invalid `signature` in `thinking` block")
                self.replayed.append(signature)

    def prompt(self, body):
        prompt = super().prompt(body)
        if body.get("cache_control"):
            prompt.cache_blocks[-1] = {**prompt.cache_blocks[-1], "cache_control": body["cache_control"]}
        return prompt

    def _details(self, **fields):
        return {
            "reasoning_details": [
                {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0, **fields}
            ]
        }

    def thought_delta(self, text):
        return {"reasoning": text, **self._details(text=text)}

    def thought_ending(self, text):
        return self._details(signature=self.sign(text))

    def whole_thought(self, text):
        return {"reasoning": text, **self._details(text=text, signature=self.sign(text))}

    def cost(self, usage):
        return usage.input * self.input_price + usage.output * self.output_price

    def usage(self, usage):
        return super().usage(usage) | {"cost": self.cost(usage), "is_byok": False}
