"""Anthropic's models, on Messages and on the endpoint that imitates Chat Completions."""

import secrets

from tests.support.providers.chat_format import ChatProvider, calls_of, format_type, functions, schema_format
from tests.support.providers.messages_format import (
    MessagesProvider,
    check_call_id,
    check_input_schema,
    check_strict_schema,
    thinking_type,
)
from tests.support.providers.provider import image_type, parts_of
from tests.support.providers.refusal import Refusal


class Anthropic:
    """What holds on both endpoints."""

    model = "claude-sonnet-5-5"
    window = 1_000_000
    output_limit = 128_000
    image_limit = 5 * 1024 * 1024
    adaptive = True

    def pages(self):
        def support(*names, has=True):
            return {name: {"supported": has} for name in names}

        kinds = support("adaptive", has=self.adaptive) | support("enabled", has=not self.adaptive)
        capabilities = {
            **support(
                "batch", "citations", "context_management", "image_input", "pdf_input", "structured_outputs"
            ),
            **support("async_tools", "code_execution", has=False),
            "server_tools": {"supported": False, **support("web_search", "code_execution", has=False)},
            "effort": {
                "supported": self.adaptive,
                **support("low", "medium", "high", "xhigh", "max", has=self.adaptive),
            },
            "thinking": {
                "supported": True,
                "types": kinds | support("disabled") | support("between_tools", has=False),
            },
        }
        entry = {
            "type": "model",
            "id": self.model,
            "display_name": self.model.replace("-", " ").title(),
            "created_at": "2026-06-01T00:00:00Z",
            "lifecycle": "active",
            "max_input_tokens": self.window,
            "max_tokens": self.output_limit,
            "capabilities": capabilities,
        }
        listing = {"data": [entry], "has_more": False, "first_id": self.model, "last_id": self.model}
        return {"/v1/models": listing, f"/v1/models/{self.model}": entry}

    def check_model(self, name):
        if name != self.model:
            raise Refusal(f"model: {name}", 404)

    def check_window(self, tokens, cap):
        if tokens > self.window:
            raise Refusal(f"prompt is too long: {tokens} tokens > {self.window} maximum")

    def check_image(self, media_type, data, where):
        where += ".image.source.base64"
        if len(data) > self.image_limit:
            raise Refusal(
                f"{where}: image exceeds 5 MB maximum: {len(data)} bytes > {self.image_limit} bytes"
            )
        if not image_type(data):
            raise Refusal("Could not process image")
        if image_type(data) != media_type:
            raise Refusal(f"{where}.data: Image does not match the provided media type {media_type}")

    def check_no_sampling(self, body):
        for name in ("temperature", "top_p", "top_k"):
            if name in body:
                raise Refusal(f"`{name}` is deprecated for this model.")

    def cap_too_large(self, cap):
        return Refusal(
            f"max_tokens: {cap} > {self.output_limit}, which is the maximum allowed number of output tokens "
            f"for {self.model}"
        )

    def call_id(self, name, number):
        return f"toolu_01{secrets.token_hex(11)}"


def _forces_a_tool(body):
    return body.get("tool_choice", {}).get("type") in ("any", "tool")


class Claude(Anthropic, MessagesProvider):
    """Thinks unless told not to, shows the thought only when asked, and binds it to all that came before."""

    thinks = True
    binds_prefix = True
    default_display = "omitted"

    def thinking(self, body):
        return thinking_type(body) != "disabled"

    def check_settings(self, body):
        self.check_no_sampling(body)
        if thinking_type(body) in ("enabled", "between_tools"):
            raise Refusal(
                f'"thinking.type.{thinking_type(body)}" is not supported for this model. Use '
                '"thinking.type.adaptive" and "output_config.effort" to control thinking behavior.'
            )
        if _forces_a_tool(body):
            raise Refusal('tool_choice: type "tool" and "any" are not supported for this model.')
        if body["messages"][-1]["role"] == "assistant":
            raise Refusal(
                "This model does not support assistant message prefill. The conversation must end with a "
                "user message."
            )


class OlderClaude(Anthropic, MessagesProvider):
    """Thinks only when given a budget."""

    model = "claude-haiku-4-5-20251001"
    window = 200_000
    output_limit = 64_000
    adaptive = False
    redacts = True

    def thinking(self, body):
        return thinking_type(body) == "enabled"

    def check_settings(self, body):
        if thinking_type(body) in ("adaptive", "between_tools"):
            raise Refusal(f"{thinking_type(body)} thinking is not supported on this model")
        if body.get("output_config", {}).get("effort"):
            raise Refusal("This model does not support the effort parameter.")
        if not 0 <= body.get("temperature", 1) <= 1:
            raise Refusal("temperature: range: 0..1")
        if self.thinking(body):
            self._check_budget(body)
            self._check_turn_opens_with_thought(body["messages"])

    def _check_budget(self, body):
        if body["thinking"]["budget_tokens"] < 1024:
            raise Refusal("thinking.enabled.budget_tokens: Input should be greater than or equal to 1024")
        if body["max_tokens"] <= body["thinking"]["budget_tokens"]:
            raise Refusal("`max_tokens` must be greater than `thinking.budget_tokens`.")
        if body.get("temperature", 1) != 1:
            raise Refusal("`temperature` may only be set to 1 when thinking is enabled.")
        if _forces_a_tool(body):
            raise Refusal("Thinking may not be enabled when tool_choice forces tool use.")

    def _check_turn_opens_with_thought(self, messages):
        firsts = [parts_of(message["content"])[0]["type"] for message in messages]
        asked = [
            i
            for i, message in enumerate(messages)
            if message["role"] == "user" and firsts[i] != "tool_result"
        ]
        index = max(asked, default=-1) + 1
        if (
            index < len(messages)
            and messages[index]["role"] == "assistant"
            and "thinking" not in firsts[index]
        ):
            raise Refusal(
                f"messages.{index}.content.0.type: Expected `thinking` or `redacted_thinking`, but found "
                f"`{firsts[index]}`. When `thinking` is enabled, a final `assistant` message must start "
                "with a thinking block (preceeding the lastmost set of `tool_use` and `tool_result` "
                "blocks). We recommend you include thinking blocks from previous turns. To avoid this "
                "requirement, disable `thinking`."
            )


class AnthropicCompatible(Anthropic, ChatProvider):
    def error_body(self, refusal):
        kind = "invalid_request_error"
        return {"error": {"code": kind, "message": refusal.message, "type": kind, "param": None}}

    def prompt(self, body):
        prompt = super().prompt(body)
        prompt.cache_blocks = ()
        return prompt

    def check(self, body):
        super().check(body)
        self.check_no_sampling(body)
        if format_type(body) not in (None, "json_schema"):
            raise Refusal("response_format.type: Input should be 'json_schema'")
        if named := schema_format(body):
            if named.get("strict") is not True:
                problem = "Input should be True" if "strict" in named else "Field required"
                raise Refusal(f"response_format.json_schema.strict: {problem}")
            check_strict_schema(named["schema"], "response_format.json_schema.schema")
        for index, function in enumerate(functions(body)):
            check_input_schema(
                function.get("parameters", {"type": "object"}), f"tools.{index}.custom.input_schema"
            )
        for index, message in enumerate(body["messages"]):
            if message["role"] != "tool" and not (message.get("content") or calls_of(message)):
                raise Refusal("messages: text content blocks must be non-empty")
            for number, call in enumerate(calls_of(message)):
                check_call_id(call["id"], f"messages.{index}.content.{number}")
