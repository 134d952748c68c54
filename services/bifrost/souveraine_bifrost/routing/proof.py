"""Tests that a model can do what an agent needs: call a tool, read its result and answer in JSON."""

import json
import secrets
from collections.abc import Sequence
from typing import Any

from souveraine.domain.json_schema import schema_violation
from souveraine.domain.messages import new_message, text_of, tool_result
from souveraine.v1.bifrost_pb2 import ChatEvent, ChatRequest, ModelChoice, Proof, ProofStep, ResponseSchema
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, ROLE_USER, Message, ToolSpec
from souveraine_bifrost.errors import ModelError
from souveraine_bifrost.quirks.dialect import Dialect
from souveraine_bifrost.routing.chat import chat
from souveraine_bifrost.routing.models import ModelRouter

_TOOL = ToolSpec(
    name="get_door_code",
    description="Look up the code of a door.",
    parameters=json.dumps(
        {"type": "object", "properties": {"door": {"type": "string"}}, "required": ["door"]}
    ),
)
_SCHEMA = {
    "type": "object",
    "properties": {
        "colours": {"type": "array", "items": {"type": "string", "maxLength": 20}, "maxItems": 3},
        "note": {"type": "string", "maxLength": 40, "default": ""},
    },
    "required": ["colours"],
}
_MAX_TOKENS = 200


async def prove(models: ModelRouter, choice: ModelChoice, *, relearn: bool = False) -> Proof:
    """Runs the tests. If the first fails the rest are skipped, since they would fail for the same reason."""
    try:
        target = await models.choose(choice)
    except ModelError as error:
        return Proof(steps=[ProofStep(name="tool call", status="failed", detail=models.redact(str(error)))])
    if relearn:
        await target.provider.dialects.replace(target.name, Dialect())
    trial = _Trial(models, ModelChoice(handle=f"{target.provider.name}/{target.name}"))
    steps = await trial.tools()
    if steps[0].status != "failed":
        steps.append(await trial.structured_answer())
    # Only a loaded model shows its true window.
    await target.provider.refresh()
    if steps[0].status == "failed" and target.provider.lacks(target.name):
        steps[0].detail += f" (it lists {', '.join([*target.provider.models][:10])})"
    return Proof(model=target.describe(), steps=steps)


class _Trial:
    def __init__(self, models: ModelRouter, choice: ModelChoice) -> None:
        self._models = models
        self._choice = choice

    async def tools(self) -> list[ProofStep]:
        asked = [
            new_message(ROLE_SYSTEM, "You are an assistant. Use a tool when you need one."),
            new_message(ROLE_USER, f"Use the tool {_TOOL.name} to find the code of the front door."),
        ]
        if (first := await self._ask(asked, tools=[_TOOL])).HasField("failure"):
            return [ProofStep(name="tool call", status="failed", detail=first.failure.reason)]
        reply, called = first.completion.reply, ProofStep(name="tool call", status="ok")
        if not any(call.name == _TOOL.name for call in reply.tool_calls):
            called.status, called.detail = "warning", "it was asked to call a tool, and did not"
            reply = new_message(ROLE_ASSISTANT)
            reply.tool_calls.add(id="call", name=_TOOL.name, arguments='{"door": "front"}')
        code = str(1000 + secrets.randbelow(9000))
        results = [tool_result(reply, call, f"The code is {code}.") for call in reply.tool_calls]
        second = await self._ask([*asked, reply, *results], tools=[_TOOL])
        read = ProofStep(name="tool result", status="ok")
        if second.HasField("failure"):
            read.status, read.detail = "failed", second.failure.reason
        elif code not in "".join(filter(str.isdigit, text_of(second.completion.reply.content))):
            read.status, read.detail = "warning", "its answer did not use the tool's result"
        return [called, read]

    async def structured_answer(self) -> ProofStep:
        asked = [
            new_message(ROLE_SYSTEM, "Answer in JSON: list as `colours` the colours that the text names."),
            new_message(ROLE_USER, "The red kite flew over a green hill."),
        ]
        schema = ResponseSchema(name="colours", schema=json.dumps(_SCHEMA))
        event = await self._ask(asked, schema=schema, temperature=0, single_question=True, harmless=True)
        reason = event.failure.reason
        if not reason:
            # The bounds only steer, as they do in the passes.
            shape = {"type": "object", "properties": {"colours": {"type": "array"}}, "required": ["colours"]}
            problem = schema_violation(json.loads(text_of(event.completion.reply.content) or "null"), shape)
            reason = self._models.redact(f"its answer does not fit the schema: {problem}") if problem else ""
        return ProofStep(name="structured answer", status="failed" if reason else "ok", detail=reason)

    async def _ask(self, messages: Sequence[Message], **fields: Any) -> ChatEvent:
        request = ChatRequest(model=self._choice, messages=messages, max_output_tokens=_MAX_TOKENS, **fields)
        return [event async for event in chat(self._models, request, fall_back=False)][-1]
