"""`ModelCaller`: makes one step's call to the model and streams the reply."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from souveraine.core.backend import Backend
from souveraine.core.prompt.budget import SMALLEST_CONVERSATION, Budget
from souveraine.core.prompt.builder import SystemPrompt
from souveraine.domain.ids import renamed_id
from souveraine.domain.messages import new_message
from souveraine.domain.tool_rules.solver import NextStep
from souveraine.errors import Unavailable
from souveraine.store.account import usage
from souveraine.store.agent.agents import ModelOptions
from souveraine.store.conversation.runs import Run
from souveraine.v1 import bifrost_pb2
from souveraine.v1.bifrost_pb2 import (
    ChatRequest,
    Completion,
    Failure,
    ModelChoice,
    Payer,
)
from souveraine.v1.events_pb2 import Delta, Frame
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, Message, Part, ToolSpec
from souveraine_consciousness.turn import no_reply
from souveraine_consciousness.turn.frames import FrameWriter
from souveraine_consciousness.turn.new_facts import with_new_facts
from souveraine_consciousness.turn.step.entries import Known, entries_of
from souveraine_consciousness.turn.step.omissions import NOTHING, Omission
from souveraine_consciousness.turn.step.recovery import Recovery
from souveraine_consciousness.turn.step.window import fit

log = logging.getLogger(__name__)

_OVERFLOW_RETRIES = 4
_PROBE_TOKENS = 16
_BARE_SYSTEM = "You are an assistant. Your memory cannot be shown to you in this turn."
_REMEDY = (
    " The message is kept. Send it again, withdraw it, or go on: if the provider refuses it again, it is set"
    " aside."
)
_OPTIONAL_SETTINGS = (
    "temperature",
    "parallel_tool_calls",
    "verbosity",
    "frequency_penalty",
    "reasoning_enabled",
    "reasoning_effort",
    "reasoning_budget",
)
_PERHAPS_THE_PROMPT = (bifrost_pb2.FAILURE_KIND_REFUSED, bifrost_pb2.FAILURE_KIND_SERVER_ERROR)
_STOP_REASONS = {
    bifrost_pb2.FAILURE_KIND_INVALID_RESPONSE: "invalid_llm_response",
    bifrost_pb2.FAILURE_KIND_OVER_CAP: "error",
}


@dataclass(frozen=True)
class Step:
    completion: Completion
    omission: Omission | None = None
    """What had to be left out of the prompt."""
    refusal: str = ""
    """What the provider said of the whole prompt."""


@dataclass
class StepFailed(Exception):
    stop_reason: str
    reason: str
    partial: Message | None = None
    """What had been streamed before the failure."""
    kind: int | None = None
    """Bifrost's kind of failure."""


class ModelCaller:
    def __init__(
        self,
        backend: Backend,
        run: Run,
        frames: FrameWriter,
        tools: Sequence[ToolSpec],
        *,
        one_call: bool,
    ) -> None:
        self._backend = backend
        callers = run.request.callers_of(run.agent_id)
        self._payer = Payer(agent_id=run.agent_id, purpose=usage.TURN, caller_ids=callers)
        self._from_agent = run.request.origin is not None
        self._frames = frames
        self._tools = tools
        self._one_call = one_call
        self._proven_window: int | None = None
        self._for_this_turn = NOTHING
        self._offer = NextStep(frozenset())
        self.known: Known = {}
        self.may_be_silent = False
        """Whether text is held back for as long as it may turn out to be `NO_REPLY`."""

    def budget(self, system_prompt: SystemPrompt) -> Budget:
        window = min(system_prompt.window, self._proven_window or system_prompt.window)
        return Budget.of(window, system_prompt.system, self._tools, system_prompt.options.max_output_tokens)

    async def call(
        self, system_prompt: SystemPrompt, context: Sequence[Message], offer: NextStep, *, may_call: bool
    ) -> Step:
        """Gets the next reply. If the provider refuses the prompt, tries again with parts left out."""
        self._offer = offer
        system_prompt = _thinned(system_prompt, self._for_this_turn)
        try:
            return Step(await self._complete(system_prompt, context, may_call))
        except StepFailed as failure:
            if failure.kind not in _PERHAPS_THE_PROMPT:
                raise
            refusal = failure
        outage, streamed = refusal.kind == bifrost_pb2.FAILURE_KIND_SERVER_ERROR, refusal.partial is not None
        recovery = Recovery(
            fit(context, self.budget(system_prompt).conversation, self.known).messages,
            has_settings=system_prompt.options != _plain(system_prompt.options),
            is_taken=partial(self._is_taken, system_prompt, context),
        )
        async for omission in recovery.omissions(like_an_outage=outage, streamed=streamed):
            try:
                # Where a refusal comes late, each try would show clients the start of another reply.
                completion = await self._complete(
                    _thinned(system_prompt, omission), omission.applied(context), may_call, quietly=streamed
                )
            except StepFailed as failure:
                if failure.kind not in (refusal.kind, bifrost_pb2.FAILURE_KIND_REFUSED):
                    raise
            else:
                self._for_this_turn |= omission
                return Step(completion, None if omission == NOTHING else omission, refusal.reason)
        if not outage and not self._from_agent:
            refusal.reason = f"{refusal.reason.rstrip('.')}.{_REMEDY}"
        raise refusal

    async def _is_taken(
        self, system_prompt: SystemPrompt, context: Sequence[Message], omission: Omission
    ) -> bool:
        """Whether the provider accepts the prompt with this omission. Asks for only a few tokens."""
        system_prompt = _thinned(system_prompt, omission)
        request = self._request(system_prompt, omission.applied(context), self.budget(system_prompt))
        request.max_output_tokens = _PROBE_TOKENS
        *_, last = [event async for event in self._backend.peers.bifrost.Chat(request)]
        return last.HasField("completion") or last.failure.kind == bifrost_pb2.FAILURE_KIND_INVALID_RESPONSE

    async def _complete(
        self,
        system_prompt: SystemPrompt,
        context: Sequence[Message],
        may_call: bool,
        *,
        quietly: bool = False,
    ) -> Completion:
        """Calls the model. Token counts are estimates, so a prompt that proves too long is shortened."""
        for retries_left in reversed(range(_OVERFLOW_RETRIES + 1)):
            if self._proven_window and system_prompt.system != _BARE_SYSTEM:
                system_prompt = replace(
                    system_prompt, window=min(system_prompt.window, self._proven_window)
                ).fitted(self._tools)
            budget = self.budget(system_prompt)
            request = self._request(system_prompt, context, budget)
            if not may_call:
                request.ClearField("tools")
            reply = new_message(ROLE_ASSISTANT)
            reply.step_id = renamed_id("step", reply.id)
            # Words in place of a call that is due are thrown away, so clients must not see them.
            outcome = await self._stream(request, reply, quietly or request.must_call)
            if isinstance(outcome, Completion):
                if outcome.prompt_truncated:
                    log.warning("the provider cut the prompt: its window is smaller than it says")
                # What clients were shown of a restated reply is not its start, so it is a new message.
                if not outcome.restated:
                    outcome.reply.id = reply.id
                outcome.reply.created_at = reply.created_at
                outcome.reply.step_id = renamed_id("step", outcome.reply.id)
                # Not every provider heeds what it is asked. A dropped call can be made in the next step.
                if self._one_call or not may_call:
                    del outcome.reply.tool_calls[int(may_call) :]
                return outcome
            streamed = bool(reply.content or reply.reasoning)
            if outcome.kind != bifrost_pb2.FAILURE_KIND_CONTEXT_OVERFLOW or streamed or not retries_left:
                break
            named = outcome.context_window
            sent = request.estimated_prompt_tokens + budget.reply
            self._proven_window = named if 0 < named < budget.window else sent * 3 // 4
        assert isinstance(outcome, Failure)
        reply.failed = True
        stop_reason = _STOP_REASONS.get(outcome.kind, "llm_api_error")
        raise StepFailed(stop_reason, outcome.reason, reply if streamed else None, outcome.kind)

    def _request(
        self, system_prompt: SystemPrompt, context: Sequence[Message], budget: Budget
    ) -> ChatRequest:
        if budget.conversation < SMALLEST_CONVERSATION:
            raise StepFailed(
                "context_window_overflow_in_system_prompt",
                f"The system prompt and tools need about {budget.fixed} tokens, which leaves no room in the "
                f"model's window of {budget.window}. Shorten the instructions, detach tools or use a "
                "larger window.",
            )
        fitted = fit(context, budget.conversation, self.known)
        prompt_tokens = budget.fixed + fitted.tokens
        options = system_prompt.options
        system, shown = with_new_facts(system_prompt, fitted.messages)
        request = ChatRequest(
            model=ModelChoice(handle=options.handle or ""),
            messages=[Message(role=ROLE_SYSTEM, content=[Part(text=system)])],
            tools=[tool for tool in self._tools if tool.name in self._offer.tools],
            must_call=bool(self._offer.demand),
            temperature=options.temperature,
            verbosity=options.verbosity or "",
            frequency_penalty=options.frequency_penalty or 0,
            parallel_tool_calls=False if self._one_call else options.parallel_tool_calls,
            max_output_tokens=_output_cap(options, budget.window - prompt_tokens),
            estimated_prompt_tokens=prompt_tokens,
            payer=self._payer,
            reasoning=options.reasoning(),
            schema=None if self._offer.demand else options.answer_schema(),
        )
        request.MergeFromString(b"".join([entry.encoded for entry in entries_of(shown, self.known)]))
        return request

    async def _stream(self, request: ChatRequest, reply: Message, quietly: bool) -> Completion | Failure:
        """Publishes the deltas. After a failure, `reply` holds what was published."""
        text: list[str] = []
        reasoning: list[str] = []
        held = ""
        async for event in self._backend.peers.bifrost.Chat(request):
            if event.HasField("completion"):
                return event.completion
            if event.HasField("failure"):
                reply.reasoning = "".join(reasoning)
                reply.content.extend([Part(text="".join(text))] if any(text) else [])
                return event.failure
            if quietly:
                continue
            held += event.delta.text
            if self.may_be_silent and not any(text) and no_reply.may_become(held):
                text.append("")
            else:
                text.append(held)
                held = ""
            reasoning.append(event.delta.reasoning)
            delta = Delta(message_id=reply.id, step_id=reply.step_id, created_at=reply.created_at)
            delta.text, delta.reasoning = text[-1], reasoning[-1]
            await self._frames.send(Frame(delta=delta))
        raise Unavailable("bifrost ended a call without an outcome")


def _thinned(system_prompt: SystemPrompt, omission: Omission) -> SystemPrompt:
    if omission.memory:
        system_prompt = replace(system_prompt, system=_BARE_SYSTEM)
    return (
        replace(system_prompt, options=_plain(system_prompt.options)) if omission.settings else system_prompt
    )


def _plain(options: ModelOptions) -> ModelOptions:
    """The options without those that a reply can do without."""
    return options.model_copy(update=dict.fromkeys(_OPTIONAL_SETTINGS))


def _output_cap(options: ModelOptions, room: int) -> int | None:
    """The cap on output, lowered to fit: some providers refuse a prompt and cap that exceed the window."""
    return None if options.max_output_tokens is None else max(1, min(options.max_output_tokens, room))
