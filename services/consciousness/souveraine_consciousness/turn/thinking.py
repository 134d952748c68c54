"""One step's call to the model."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from souveraine.backend import Backend
from souveraine.errors import Unavailable
from souveraine.ids import renamed_id
from souveraine.messages import new_message
from souveraine.prompt.budget import SMALLEST_CONVERSATION, Budget
from souveraine.prompt.preamble import Preamble
from souveraine.store.agents import ModelOptions
from souveraine.v1 import bifrost_pb2
from souveraine.v1.bifrost_pb2 import ChatRequest, Completion, Failure, ModelChoice
from souveraine.v1.events_pb2 import Delta, Frame
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, Message, Part, ToolSpec
from souveraine_consciousness.turn.frames import FrameWriter
from souveraine_consciousness.turn.window import fit, show

log = logging.getLogger(__name__)

_OVERFLOW_RETRIES = 4
_STOP_REASONS = {
    bifrost_pb2.FAILURE_KIND_PROVIDER: "llm_api_error",
    bifrost_pb2.FAILURE_KIND_INVALID_RESPONSE: "invalid_llm_response",
    bifrost_pb2.FAILURE_KIND_CONTEXT_OVERFLOW: "llm_api_error",
}


@dataclass
class StepFailed(Exception):
    stop_reason: str
    reason: str
    partial: Message | None = None
    """What had been streamed before the failure."""


class Thinker:
    def __init__(
        self, backend: Backend, frames: FrameWriter, tools: Sequence[ToolSpec], *, one_call: bool
    ) -> None:
        self._backend = backend
        self._frames = frames
        self._tools = tools
        self._one_call = one_call
        self._proven_window: int | None = None

    def budget(self, preamble: Preamble) -> Budget:
        window = min(preamble.window, self._proven_window or preamble.window)
        return Budget.of(window, preamble.system, self._tools, preamble.options.max_output_tokens)

    async def think(self, preamble: Preamble, context: Sequence[Message], *, may_call: bool) -> Completion:
        """Token counts are estimates, so a provider that finds the prompt too long gets a shorter one."""
        for retries_left in reversed(range(_OVERFLOW_RETRIES + 1)):
            budget = self.budget(preamble)
            request = self._request(preamble, context, budget)
            if not may_call:
                request.ClearField("tools")
            reply = new_message(ROLE_ASSISTANT)
            reply.step_id = renamed_id("step", reply.id)
            outcome = await self._stream(request, reply)
            if isinstance(outcome, Completion):
                if outcome.prompt_truncated:
                    log.warning("the provider cut the prompt: its window is smaller than it says")
                outcome.reply.MergeFrom(
                    Message(id=reply.id, step_id=reply.step_id, created_at=reply.created_at)
                )
                outcome.reply.role = ROLE_ASSISTANT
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
        raise StepFailed(_STOP_REASONS[outcome.kind], outcome.reason, reply if streamed else None)

    def _request(self, preamble: Preamble, context: Sequence[Message], budget: Budget) -> ChatRequest:
        if budget.conversation < SMALLEST_CONVERSATION:
            raise StepFailed(
                "context_window_overflow_in_system_prompt",
                f"The system prompt and tools need about {budget.fixed} tokens, which leaves no room in the "
                f"model's window of {budget.window}. Shorten the memory blocks, detach tools or use a "
                "larger window.",
            )
        fitted = fit(context, budget.conversation)
        prompt_tokens = budget.fixed + fitted.tokens
        options = preamble.options
        request = ChatRequest(
            model=ModelChoice(handle=options.handle or ""),
            messages=[Message(role=ROLE_SYSTEM, content=[Part(text=preamble.system)])],
            tools=self._tools,
            temperature=options.temperature,
            parallel_tool_calls=False if self._one_call else options.parallel_tool_calls,
            max_output_tokens=_output_cap(options, budget.window - prompt_tokens),
            estimated_prompt_tokens=prompt_tokens,
        )
        add = request.messages.add
        for message in fitted.messages:
            show(message, add())
        return request

    async def _stream(self, request: ChatRequest, reply: Message) -> Completion | Failure:
        """Publishes the deltas. After a failure, `reply` holds what was published."""
        text: list[str] = []
        reasoning: list[str] = []
        async for event in self._backend.peers.bifrost.Chat(request):
            if event.HasField("completion"):
                return event.completion
            if event.HasField("failure"):
                reply.reasoning = "".join(reasoning)
                reply.content.extend([Part(text="".join(text))] if any(text) else [])
                return event.failure
            text.append(event.delta.text)
            reasoning.append(event.delta.reasoning)
            delta = Delta(message_id=reply.id, step_id=reply.step_id, created_at=reply.created_at)
            delta.text, delta.reasoning = text[-1], reasoning[-1]
            await self._frames.send(Frame(delta=delta))
        raise Unavailable("bifrost ended a call without an outcome")


def _output_cap(options: ModelOptions, room: int) -> int | None:
    """Some providers refuse a request whose prompt and cap together exceed the window."""
    return None if options.max_output_tokens is None else max(1, min(options.max_output_tokens, room))
