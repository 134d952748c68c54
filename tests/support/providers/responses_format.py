"""OpenAI's Responses API, for a provider that speaks Chat Completions too."""

import re
import secrets

from tests.support.model_steps import Raw
from tests.support.providers.answer import Answer, is_pause
from tests.support.providers.chat_format import CREATED, ChatProvider
from tests.support.providers.provider import Prompt, Whole, named_event, parts_of
from tests.support.providers.refusal import Refusal
from tests.support.providers.schemas import openai_faults
from tests.support.providers.sdk_types import Mismatch, check_type, sdk_type

PARAMS = "openai.types.responses.response_create_params.ResponseCreateParams"
_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}


def check_tool_schema(function):
    for fault in openai_faults(function.get("parameters") or {"type": "object"}, function.get("strict")):
        text = f"Invalid schema for function '{function['name']}': {fault}"
        raise Refusal(text, code="invalid_function_parameters")


def check_answer_schema(named):
    if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", named["name"]):
        raise Refusal(
            "Invalid 'name': string does not match pattern '^[a-zA-Z0-9_-]+$'.", code="invalid_value"
        )
    for fault in openai_faults(named.get("schema", {}), named.get("strict")):
        raise Refusal(
            f"Invalid schema for response_format '{named['name']}': {fault}", code="invalid_json_schema"
        )


def _items(body):
    given = body["input"]
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    return [{"type": "message", **item} for item in items]


def _format(body):
    return body.get("text", {}).get("format", {})


def _effort(body):
    return (body.get("reasoning") or {}).get("effort")


class ResponsesProvider(ChatProvider):
    efforts = ()

    def __init__(self, **changes):
        super().__init__(**changes)
        self._reasoning_of = {}
        """By an item's id or call id: the reasoning item before it, and the instructions of that time."""
        self._phase_after = {}

    def endpoints(self):
        return super().endpoints() | {"/responses": self.respond}

    def respond(self, body):
        try:
            for name in ("model", "input"):
                if not body.get(name):
                    raise Mismatch("missing", (name,))
            check_type(dict(body), sdk_type(PARAMS))
        except Mismatch as mismatch:
            raise self.misshapen(mismatch) from None
        self.check_model(body["model"])
        self._check_settings(body)
        self._check_tools_and_format(body)
        items = _items(body)
        self._check_call_pairs(items)
        self._check_reasoning(items, body.get("instructions"))
        answer = self.generate(body, self._responses_prompt(body, items))
        if not isinstance(answer, Answer):
            return answer
        output = self._output(body, answer)
        response = self._response(body, answer, output)
        if not body.get("stream"):
            return Whole(response, answer.pauses)
        events = enumerate(_events(answer, response))
        return Raw([e if is_pause(e) else named_event({**e, "sequence_number": n}) for n, e in events])

    def check_effort(self, effort, param):
        if effort and not self.efforts:
            text = f"Unsupported parameter: '{param}' is not supported with this model."
            raise Refusal(text, param=param, code="unsupported_parameter")
        if effort and effort not in self.efforts:
            raise Refusal(
                f"Unsupported value: '{param}' does not support '{effort}' with this model. "
                f"Supported values are: {', '.join(map(repr, self.efforts))}.",
                param=param,
                code="unsupported_value",
            )

    def _check_settings(self, body):
        if body.get("store") is not False:  # Stricter: OpenAI would keep the conversation.
            raise Refusal("Store must be set to false", param="store")
        if previous := body.get("previous_response_id"):
            raise Refusal(
                f"Previous response with id '{previous}' not found.", code="previous_response_not_found"
            )
        self.check_effort(_effort(body), "reasoning.effort")
        if self.thinks and _effort(body) != "none" and body.get("temperature") not in (None, 1):
            raise Refusal(
                "Unsupported parameter: 'temperature' is not supported with this model.", param="temperature"
            )
        if not self.thinks and "reasoning.encrypted_content" in (body.get("include") or []):
            raise Refusal("Encrypted content is not supported with this model.", param="include")
        cap = body.get("max_output_tokens")
        if cap is not None and cap < 16:
            raise Refusal(
                "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16, "
                f"but got {cap} instead.",
                param="max_output_tokens",
                code="integer_below_min_value",
            )
        if (cap or 0) > self.output_limit:
            raise self.cap_too_large(cap)
        if len(body.get("prompt_cache_key") or "") > 64:
            raise Refusal(
                "Invalid 'prompt_cache_key': string too long. Expected a string with maximum length 64."
            )

    def _check_tools_and_format(self, body):
        for index, tool in enumerate(body.get("tools", [])):
            if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", tool["name"]):
                raise Refusal(
                    f"Invalid 'tools[{index}].name': string does not match pattern '^[a-zA-Z0-9_-]+$'."
                )
            check_tool_schema(tool)
        if _format(body).get("type") == "json_schema":
            check_answer_schema(_format(body))
        if _format(body).get("type") == "json_object" and "json" not in str(body["input"]).lower():
            raise Refusal(
                "Response input messages must contain the word 'json' in some form to use 'text.format' of "
                "type 'json_object'."
            )

    def _check_call_pairs(self, items):
        waiting = []
        for index, item in enumerate(items):
            if item["type"] == "function_call":
                if len(item["call_id"]) > 64:
                    raise Refusal(f"Invalid 'input[{index}].call_id': string too long. Expected at most 64.")
                if not item.get("id", "fc").startswith("fc"):
                    raise Refusal(
                        f"Invalid 'input[{index}].id': '{item['id']}'. Expected an ID that begins with 'fc'."
                    )
                waiting.append(item["call_id"])
            elif item["type"] == "function_call_output":
                if (call_id := item.get("call_id")) not in waiting:
                    raise Refusal(f"No tool call found for function call output with call_id {call_id}.")
                waiting.remove(call_id)
            elif waiting and item.get("role") == "user":
                break
        if waiting:
            raise Refusal(f"No tool output found for function call {waiting[0]}.", param="input")

    def _check_reasoning(self, items, instructions):
        turn = max((index for index, item in enumerate(items) if item.get("role") == "user"), default=0)
        seen = []
        for index, item in enumerate(items):
            if item["type"] == "reasoning":
                self._check_reasoning_item(item, items[index + 1 : index + 2])
                seen.append(item["id"])
                continue
            reasoning, _ = self._reasoning_of.get(item.get("id"), (None, None))
            if item["type"] == "function_call" and index > turn and not reasoning:
                # Stricter: without its id OpenAI takes the call, and the model has lost its train of thought.
                made_after, then = self._reasoning_of.get(item["call_id"], (None, None))
                reasoning = made_after if then == instructions and instructions else None
            if reasoning and reasoning not in seen:
                raise Refusal(
                    f"Item '{item.get('id') or item['call_id']}' of type '{item['type']}' was provided "
                    f"without its required 'reasoning' item: '{reasoning}'.",
                    param="input",
                )

    def _check_reasoning_item(self, item, following):
        name, state = item["id"], item.get("encrypted_content")
        if not state:
            raise Refusal(
                f"Item with id '{name}' not found. Items are not persisted when `store` is set to false. "
                "Try again with `store` set to true, or remove this item from your input.",
                404,
                param="input",
            )
        if not self.signed(state, name):
            text = f"The encrypted content for item {name} could not be verified."
            raise Refusal(text, code="invalid_encrypted_content")
        if not following or not (
            following[0]["type"] == "function_call" or following[0].get("role") == "assistant"
        ):
            raise Refusal(
                f"Item '{name}' of type 'reasoning' was provided without its required following item."
            )
        phase = self._phase_after.get(name)
        if phase and following[0]["type"] == "message" and following[0].get("phase") != phase:
            # Stricter: OpenAI takes it, and the model may mistake its commentary for an answer.
            raise Refusal(
                f"The assistant message after '{name}' must keep its 'phase', '{phase}'.", param="input"
            )
        self.replayed.append(state)

    def _responses_prompt(self, body, items):
        messages = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
        for index, item in enumerate(items):
            if item["type"] == "message":
                messages.append(
                    {"role": item["role"], "content": self._content(item["content"], item["role"], index)}
                )
            elif item["type"] == "function_call":
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": ""})
                function = {"name": item["name"], "arguments": item["arguments"]}
                call = {"id": item["call_id"], "type": "function", "function": function}
                messages[-1].setdefault("tool_calls", []).append(call)
            elif item["type"] == "function_call_output":
                content = self._content(item["output"], "tool", index)
                messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": content})
        tools = [
            {"type": "function", "function": {key: value for key, value in tool.items() if key != "type"}}
            for tool in body.get("tools", [])
        ]
        kind = _format(body).get("type")
        named = _format(body) if kind == "json_schema" else None
        thinks = self.thinks and _effort(body) != "none"
        cap = body.get("max_output_tokens")
        return Prompt(messages, tools, cap, thinks, named, kind == "json_object", tools + messages)

    def _content(self, content, role, index):
        if isinstance(content, str):
            return content
        parts = []
        for number, part in enumerate(parts_of(content)):
            if role == "assistant" and part["type"].startswith("input_"):
                raise Refusal(
                    f"Invalid value: '{part['type']}'. Supported values are: 'output_text' and 'refusal'."
                )
            if part["type"] == "input_image":
                self.check_image_url(
                    part.get("image_url") or "", f"input[{index}].content[{number}].image_url"
                )
                parts.append({"type": "image_url", "image_url": {"url": part["image_url"]}})
            else:
                parts.append({"type": "text", "text": part.get("text", part.get("refusal"))})
        return parts

    def _output(self, body, answer):
        output, reasoning = [], None
        for block in answer.blocks:
            suffix = secrets.token_hex(12)
            if block.kind == "thought":
                reasoning = f"rs_{suffix}"
                shown = (body.get("reasoning") or {}).get("summary")
                summary = [{"type": "summary_text", "text": block.text}] if shown else []
                state = self.sign(reasoning)
                output.append(
                    {"type": "reasoning", "id": reasoning, "summary": summary, "encrypted_content": state}
                )
                continue
            if block.kind == "call":
                item = {"type": "function_call", "id": f"fc_{suffix}", "call_id": block.id}
                item |= {"name": block.name, "arguments": block.text}
            else:
                item = {"type": "message", "id": f"msg_{suffix}", "role": "assistant"}
                item["content"] = [{"type": "output_text", "text": block.text, "annotations": []}]
                if self.thinks:
                    item["phase"] = "commentary" if answer.all("call") else "final_answer"
                    self._phase_after[reasoning] = item["phase"]
            for key in filter(None, (item["id"], block.id)):
                self._reasoning_of[key] = reasoning, body.get("instructions")
            output.append(item | {"status": "completed"})
        return output

    def _response(self, body, answer, output):
        usage, reason = answer.usage, _INCOMPLETE.get(answer.finish)
        return {
            "id": f"resp_{secrets.token_hex(12)}",
            "object": "response",
            "created_at": CREATED,
            "model": self.model,
            "status": "incomplete" if reason else "completed",
            "error": None,
            "incomplete_details": {"reason": reason} if reason else None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": body.get("tool_choice", "auto"),
            "tools": body.get("tools", []),
            "usage": {
                "input_tokens": usage.input,
                "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": 0},
                "output_tokens": usage.output,
                "output_tokens_details": {"reasoning_tokens": usage.thought},
                "total_tokens": usage.input + usage.output,
            },
        }


def _events(answer, response):
    begun = response | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield {"type": "response.created", "response": begun}
    yield {"type": "response.in_progress", "response": begun}
    yield from answer.opening
    for index, (block, item) in enumerate(zip(answer.blocks, response["output"], strict=True)):
        events = {"thought": _reasoning_events, "text": _message_events, "call": _call_events}[block.kind]
        unfinished, inner = events(block, item)
        yield {"type": "response.output_item.added", "output_index": index, "item": item | unfinished}
        for event in inner:
            yield event if is_pause(event) else {**event, "item_id": item["id"], "output_index": index}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{response['status']}", "response": response}


def _reasoning_events(block, item):
    unfinished = {"summary": [], "encrypted_content": item["encrypted_content"][:40]}
    if not item["summary"]:
        return unfinished, filter(is_pause, block.pieces)

    def event(name, **fields):
        return {"type": f"response.reasoning_summary_{name}", "summary_index": 0, **fields}

    (part,) = item["summary"]
    return unfinished, [
        event("part.added", part=part | {"text": ""}),
        *block.stream(lambda text: event("text.delta", delta=text)),
        event("text.done", text=block.text),
        event("part.done", part=part),
    ]


def _message_events(block, item):
    def event(name, **fields):
        return {"type": f"response.{name}", "content_index": 0, **fields}

    (part,) = item["content"]
    return {"content": [], "status": "in_progress"}, [
        event("content_part.added", part=part | {"text": ""}),
        *block.stream(lambda text: event("output_text.delta", delta=text, logprobs=[])),
        event("output_text.done", text=block.text, logprobs=[]),
        event("content_part.done", part=part),
    ]


def _call_events(block, item):
    return {"arguments": "", "status": "in_progress"}, [
        *block.stream(lambda text: {"type": "response.function_call_arguments.delta", "delta": text}),
        {"type": "response.function_call_arguments.done", "arguments": item["arguments"]},
    ]
