"""The tools of one run: what the model is offered, and how its calls get results."""

import asyncio
import contextlib
import json
import logging
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from souveraine.backend import Backend
from souveraine.errors import Invalid, NotFound, SouveraineError, describe_problems
from souveraine.messages import tool_result
from souveraine.store.runs import ClientTool
from souveraine.store.tools import ToolRecord
from souveraine.store.turns import Claim
from souveraine.text import clean, clip, parse_json
from souveraine.v1.messages_pb2 import (
    WAIT_APPROVAL,
    WAIT_CLIENT,
    WAIT_NONE,
    Message,
    ToolCall,
    ToolSpec,
    Wait,
)
from souveraine_consciousness.tools import TOOL_KINDS
from souveraine_consciousness.tools.definition import Tool, ToolContext

log = logging.getLogger(__name__)

MAX_RESULT_TOKENS = 200_000


class Toolbox:
    def __init__(self, backend: Backend, claim: Claim) -> None:
        self._backend = backend
        self._claim = claim
        self._client = {tool.name: tool for tool in claim.run.request.client_tools}
        # A client's tool hides the server's of the same name.
        self._attached = {record.name: record for record in claim.tools if record.name not in self._client}
        self._in_order = asyncio.Lock()
        self._lent: dict[str, Tool[Any]] = {}
        self.specs = [
            _spec(tool) for tools in (self._attached.values(), self._client.values()) for tool in tools
        ]

    def lend(self, tools: Sequence[Tool[Any]]) -> None:
        """Replaces the tools that come with the prompt. The agent's and the client's own hide them."""
        own = self._attached.keys() | self._client.keys()
        self._lent = {tool.name: tool for tool in tools if tool.name not in own}
        # In place, since the thinker holds this list.
        self.specs[len(own) :] = [_spec(tool.record()) for tool in self._lent.values()]

    def offers(self, name: str) -> bool:
        return name in self._attached

    def wait_for(self, call: ToolCall) -> Wait.ValueType:
        if call.name in self._client:
            return WAIT_CLIENT
        record = self._attached.get(call.name)
        return WAIT_APPROVAL if record and record.requires_approval else WAIT_NONE

    async def answer(self, reply: Message, call: ToolCall, *, may_have_run: bool) -> Message:
        """Always gives a result: whatever goes wrong is something the model is told."""
        try:
            text, failed = await self._run(reply, call, may_have_run), False
        except SouveraineError as error:
            text, failed = f"Error: {error}", True
        except Exception as error:
            log.exception("tool crashed", extra={"tool": call.name})
            text, failed = f"Error: {call.name} crashed with {type(error).__name__}", True
        return tool_result(reply, call, clip(clean(text), MAX_RESULT_TOKENS), failed=failed)

    def _tool_for(self, call: ToolCall) -> Tool[Any]:
        if call.name in self._lent:
            return self._lent[call.name]
        if (record := self._attached.get(call.name)) is None:
            raise NotFound(
                f"there is no tool {call.name!r}; the tools are {[spec.name for spec in self.specs]}"
            )
        if record.kind not in TOOL_KINDS:
            raise Invalid(f"{call.name} is a {record.kind} tool, which this server keeps but cannot run")
        return TOOL_KINDS[record.kind](record)

    async def _run(self, reply: Message, call: ToolCall, may_have_run: bool) -> str:
        tool = self._tool_for(call)
        if may_have_run and not tool.repeatable:
            raise SouveraineError("the server restarted during this call, which may or may not have run")
        try:
            arguments = tool.arguments.model_validate(parse_arguments(call))
        except ValidationError as error:
            raise Invalid(describe_problems(error.errors())) from error
        context = ToolContext(
            self._backend, self._claim.agent, reply.conversation_id, f"{reply.id}/{call.id}"
        )
        async with self._in_order if tool.ordered else contextlib.nullcontext():
            return await tool.run(context, arguments)


def parse_arguments(call: ToolCall) -> dict[str, object]:
    arguments = parse_json(call.arguments or "{}")
    if not isinstance(arguments, dict):
        raise Invalid("the arguments must be a JSON object")
    return arguments


def _spec(tool: ToolRecord | ClientTool) -> ToolSpec:
    return ToolSpec(name=tool.name, description=tool.description, parameters=json.dumps(tool.parameters))
