"""The tools of one run: what the model is offered, and how its calls get results."""

import asyncio
import contextlib
import json
import logging
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.policy.authorizer import Authorizer, EffectivePolicy, Verdict
from souveraine.domain.approvals import CANNOT_ASK
from souveraine.domain.messages import tool_result
from souveraine.domain.text import clean, clip, parse_json
from souveraine.errors import Forbidden, Invalid, NotFound, SouveraineError
from souveraine.runtime.telemetry import metrics, tracing
from souveraine.store.account import usage
from souveraine.store.agent.tools import ToolRecord
from souveraine.store.conversation.exposure import exposure_of
from souveraine.store.conversation.runs import ClientTool
from souveraine.store.turns import ClaimedRun
from souveraine.v1.messages_pb2 import (
    NOT_RUN_DENIED,
    NOT_RUN_FAULTY,
    NOT_RUN_NO,
    WAIT_APPROVAL,
    WAIT_CLIENT,
    WAIT_NONE,
    Message,
    NotRun,
    Part,
    ToolCall,
    ToolSpec,
    Wait,
)
from souveraine_consciousness.common.guard import Guard
from souveraine_consciousness.tools.definition import Tool, ToolContext
from souveraine_consciousness.tools.registry import tool_for
from souveraine_consciousness.turn.url_origins import read_record, records_elsewhere, unseen_url_actions

log = logging.getLogger(__name__)

MAX_RESULT_TOKENS = 200_000


class Toolbox:
    def __init__(self, backend: Backend, claim: ClaimedRun, shown: Callable[[], str]) -> None:
        """`shown` gives the text of the conversation that the model can see."""
        self._shown = shown
        self._results: list[str] = []
        """Of the newest reply's calls, which `shown` may not have yet."""
        self._backend = backend
        self._claim = claim
        self._client = {tool.name: tool for tool in claim.run.request.client_tools}
        # A client's tool hides the server's of the same name.
        self._attached = {record.name: record for record in claim.tools if record.name not in self._client}
        self._blind = claim.agent.is_blind_to_history(backend.settings)
        if self._blind and (search := self._attached.get("conversation_search")) and search.kind == "builtin":
            del self._attached[search.name]
        self._guarded = {r.tool_name for r in claim.agent.config.tool_rules if r.type == "requires_approval"}
        self._begun: set[str] = set()
        """The operation ids of the calls whose tools have been started."""
        self._in_order = asyncio.Lock()
        self._screened: dict[str, tuple[EffectivePolicy, list[Verdict]]] = {}
        """By id, the verdicts on the newest reply's calls."""
        self._unasked: set[str] = set()
        """The ids of those calls that need an approval which the client cannot ask for."""
        self._automatic: dict[str, Tool[Any]] = {}
        self.instructions = ""
        """Those that a person gave, as the system prompt has them."""
        self.confirmations: dict[str, str] = {}
        """By a call's id, what the person is to be shown when its result is stored."""
        self.specs = [
            _spec(tool) for tools in (self._attached.values(), self._client.values()) for tool in tools
        ]

    def set_automatic(self, tools: Sequence[Tool[Any]]) -> None:
        """Replaces the tools that need no attaching. The agent's or client's tool of the same name wins."""
        own = self._attached.keys() | self._client.keys()
        may_use = self._claim.run.request.may_use
        self._automatic = {tool.name: tool for tool in tools if tool.name not in own and may_use(tool.name)}
        # In place, since the `ModelCaller` holds this list.
        self.specs[len(own) :] = [_spec(tool.record()) for tool in self._automatic.values()]

    def offers(self, name: str) -> bool:
        return name in self._attached

    def screen(self, connection: Connection, reply: Message, ruled_out: Collection[str]) -> EffectivePolicy:
        """Decides on the reply's calls, and what each must wait for, in the transaction that stores them.

        The calls whose ids are `ruled_out` will not run, so they wait for nothing.
        """
        authorizer = Authorizer(connection, self._backend.settings, self._claim.agent.id, "agent")
        self._screened, self._unasked, self._results = {}, set(), []
        for call in (call for call in reply.tool_calls if call.id not in ruled_out):
            verdicts = authorizer.decide([*self._actions(call), *self._unseen_urls(connection, call)])
            self._screened[call.id] = authorizer.policy, verdicts
            call.wait = self._wait_for(call, verdicts)
            if call.wait == WAIT_APPROVAL and not self._claim.run.request.can_approve:
                call.wait = WAIT_NONE
                self._unasked.add(call.id)
        authorizer.close(usage.TURN)
        return authorizer.policy

    def refuses(self, reply: Message, name: str) -> bool:
        ids = {call.id for call in reply.tool_calls if call.name == name}
        if not ids <= self._screened.keys():
            return True
        denied = any(verdict.denied for one in ids for verdict in self._screened[one][1])
        return denied or bool(ids & self._unasked)

    async def answer(self, reply: Message, call: ToolCall, *, may_have_run: bool) -> Message:
        """Runs a call and returns its result. Any error becomes a result that the model can read."""
        guard = Guard(self._backend, self._claim.agent.id, blind_to_history=self._blind)
        not_run: NotRun.ValueType = NOT_RUN_FAULTY
        images: list[str] = []
        try:
            with tracing.span("tool", tracing.traceparent(), tool=call.name[:64]):
                text, failed = await self._run(reply, call, guard, may_have_run, images), False
        except SouveraineError as error:
            text, failed = f"Error: {error}", True
            not_run = NOT_RUN_DENIED if isinstance(error, Forbidden) else NOT_RUN_FAULTY
        except Exception as error:
            log.exception("tool crashed", extra={"tool": call.name})
            text, failed = f"Error: {call.name} crashed with {type(error).__name__}", True
        metrics.TOOL_CALLS.labels("failed" if failed else "ok").inc()
        text += "".join(f"\nWarning: {warning}" for warning in guard.warnings)
        not_run = NOT_RUN_NO if f"{reply.id}/{call.id}" in self._begun else not_run
        result = tool_result(
            reply, call, clip(clean(text), MAX_RESULT_TOKENS), failed=failed, not_run=not_run
        )
        result.content.extend(Part(image_url=image) for image in images)
        return result

    def rewrites_context(self, call: ToolCall) -> bool:
        with contextlib.suppress(SouveraineError):
            if call.name not in self._client and (tool := self._tool_for(call)).rewrites_context:
                return tool.rewrites_context(tool.validate(_parse_arguments(call)))
        return False

    def _actions(self, call: ToolCall) -> list[str]:
        if call.name in self._client:
            return [f"client:{call.name}"]
        try:
            tool = self._tool_for(call)
            return tool.actions(tool.validate(_parse_arguments(call)))
        except Exception:  # The same goes wrong when the call is answered, and is reported then.
            return [f"tool:{call.name}"]

    def _urls(self, call: ToolCall) -> list[str]:
        with contextlib.suppress(SouveraineError):
            if call.name not in self._client and (tool := self._tool_for(call)).urls:
                return tool.urls(tool.validate(_parse_arguments(call)))
        return []

    def _unseen_urls(self, connection: Connection, call: ToolCall) -> list[str]:
        """The `unseen-url` actions of a call: for URLs that outside text may have made the model invent."""
        if not (urls := self._urls(call)):
            return []
        exposure = exposure_of(connection, self._claim.agent.id)
        record = read_record(connection, self._claim.conversation.id, exposure)
        instructions = [self.instructions, self._claim.run.request.client_instructions]
        elsewhere = records_elsewhere(connection, self._claim.run, record.exposure)
        kinds = {name: tool.kind for name, tool in self._attached.items() if tool.kind != "builtin"}
        kinds |= dict.fromkeys(self._client, "client")
        return unseen_url_actions(urls, record, kinds, instructions, elsewhere)

    def _wait_for(self, call: ToolCall, verdicts: Sequence[Verdict]) -> Wait.ValueType:
        """What the call must wait for. A denied call waits for nothing."""
        if any(verdict.denied for verdict in verdicts):
            return WAIT_NONE
        if call.name in self._client:
            return WAIT_CLIENT
        required = any(verdict.evaluation.requires_approval for verdict in verdicts)
        return WAIT_APPROVAL if required or self._needs_approval(call) else WAIT_NONE

    def _needs_approval(self, call: ToolCall) -> bool:
        if call.name in self._attached and self._attached[call.name].requires_approval:
            return True
        guarded = call.name in self._guarded or self._claim.run.request.asks_before(call.name)
        return guarded and (call.name in self._attached or call.name in self._automatic)

    def _tool_for(self, call: ToolCall) -> Tool[Any]:
        if call.name in self._automatic:
            return self._automatic[call.name]
        if (record := self._attached.get(call.name)) is None:
            raise NotFound(
                f"there is no tool {call.name!r}; the tools are {[spec.name for spec in self.specs]}"
            )
        return tool_for(record)

    async def _run(
        self, reply: Message, call: ToolCall, guard: Guard, may_have_run: bool, images: list[str]
    ) -> str:
        if call.id in self._unasked:
            raise Forbidden(CANNOT_ASK)
        approved = call.wait == WAIT_APPROVAL
        if screened := self._screened.pop(call.id, None):
            guard.accept(*screened)
        elif call.name in self._client or (self._needs_approval(call) and not approved):
            raise Forbidden("this call was refused before the server restarted, and has not run")
        tool = self._tool_for(call)
        if may_have_run and not tool.repeatable:
            self._begun.add(f"{reply.id}/{call.id}")
            raise SouveraineError("the server restarted during this call, which may or may not have run")
        arguments = tool.validate(_parse_arguments(call))
        context = ToolContext(
            self._backend,
            self._claim.agent,
            reply.conversation_id,
            f"{reply.id}/{call.id}",
            guard,
            lambda: "\n".join([self._shown(), *self._results]),
            partial(self.confirmations.__setitem__, call.id),
            self._claim,
            [*self._attached, *self._automatic],
            images=images,
        )
        queued = tool.ordered and self._in_order.locked()
        async with self._in_order if tool.ordered else contextlib.nullcontext():
            # The constitution may have changed while the call waited for a person, a worker or its turn.
            if queued or not screened:
                actions = tool.actions(arguments)
                if tool.urls:
                    actions += await self._backend.store.read(self._unseen_urls, call)
                await guard.authorize(actions, approved=approved)
            else:
                await guard.authorize_once(tool.actions(arguments))
            self._begun.add(context.operation_id)
            self._results.append(result := await tool.run(context, arguments))
            return result


def _parse_arguments(call: ToolCall) -> dict[str, object]:
    arguments = parse_json(call.arguments or "{}")
    if not isinstance(arguments, dict):
        raise Invalid("the arguments must be a JSON object")
    return arguments


def _spec(tool: ToolRecord | ClientTool) -> ToolSpec:
    return ToolSpec(name=tool.name, description=tool.description, parameters=json.dumps(tool.parameters))
