"""OpenAI's models. Each serves Chat Completions and Responses."""

from tests.support.providers.chat_format import calls_of, functions, schema_format
from tests.support.providers.refusal import Refusal
from tests.support.providers.responses_format import (
    PARAMS,
    ResponsesProvider,
    check_answer_schema,
    check_tool_schema,
)
from tests.support.providers.sdk_types import Mismatch, check_type, sdk_type

_CHAT_PARAMS = "openai.types.chat.completion_create_params.CompletionCreateParams"


class OpenAI(ResponsesProvider):
    sdk_types = (_CHAT_PARAMS, PARAMS)
    caches_unasked = True

    def check_shape(self, body):
        check_type(dict(body), sdk_type(_CHAT_PARAMS))
        if not body["messages"]:
            raise Mismatch("missing", ("messages",))

    def check(self, body):
        super().check(body)
        self.check_json_is_mentioned(body)
        self.check_effort(body.get("reasoning_effort"), "reasoning_effort")
        for function in functions(body):
            check_tool_schema(function)
        if named := schema_format(body):
            check_answer_schema(named)
        for index, message in enumerate(body["messages"]):
            for number, call in enumerate(calls_of(message)):
                if len(call["id"]) > 40:
                    raise Refusal(
                        f"Invalid 'messages[{index}].tool_calls[{number}].id': string too long. Expected a "
                        f"string with maximum length 40, but got a string with length {len(call['id'])} "
                        "instead.",
                        code="string_above_max_length",
                    )


class Gpt4o(OpenAI):
    model = "gpt-4o"
    window = 128_000
    output_limit = 16_384


class Gpt56(OpenAI):
    model = "gpt-5.6-sol"
    window = 1_050_000
    output_limit = 128_000
    thinks = True
    efforts = ("none", "low", "medium", "high", "xhigh", "max")

    def thinking(self, body):
        return body.get("reasoning_effort") != "none"

    def check(self, body):
        super().check(body)
        if "max_tokens" in body:
            raise Refusal(
                "Unsupported parameter: 'max_tokens' is not supported with this model. "
                "Use 'max_completion_tokens' instead.",
                param="max_tokens",
                code="unsupported_parameter",
            )
        if self.thinking(body) and body.get("temperature") not in (None, 1):
            raise Refusal(
                f"Unsupported value: 'temperature' does not support {body['temperature']} with this model. "
                "Only the default (1) value is supported.",
                param="temperature",
                code="unsupported_value",
            )
        if self.thinking(body) and body.get("tools"):
            raise Refusal(
                f"Function tools with reasoning_effort are not supported for {self.model} in "
                "/v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to "
                "'none'.",
                param="reasoning_effort",
            )


class Gpt6(Gpt56):
    model = "gpt-6-astra"
    efforts = ("low", "medium", "high", "xhigh", "max")


class Gpt6OnResponses(Gpt6):
    format = "responses"
