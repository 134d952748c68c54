"""Estimates how full a conversation's next prompt would be, from its text and never from stored usage."""

import json
from dataclasses import dataclass

from sqlalchemy import Connection

from souveraine.core.prompt.budget import Budget
from souveraine.core.prompt.builder import SystemPrompt, SystemPromptBuilder
from souveraine.store import Store
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.tools import ToolRecord, attached_tools
from souveraine.store.conversation import activity, current_exchange, history
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.history import ContextSize
from souveraine.store.conversation.runs import RunFilter, RunRequest, list_runs
from souveraine.store.db.paging import Page
from souveraine.v1.messages_pb2 import ToolSpec

SMALLEST_ALLOWANCE = 256


@dataclass(frozen=True)
class PromptEstimate:
    """The next prompt before any trimming, given the tools and skills that the client last sent."""

    system_prompt: SystemPrompt
    tools: list[ToolSpec]
    budget: Budget
    size: ContextSize

    @property
    def tokens(self) -> int:
        return min(self.budget.fixed + self.size.tokens, self.budget.window)

    @property
    def pressure(self) -> float:
        return self.tokens / self.budget.window


def allowance(budget: Budget, threshold: float) -> int:
    """The tokens that a conversation may hold before it is compacted.

    Where the fixed prompt alone reaches the threshold, no compaction could get under it, and one would follow
    every turn. The conversation may then fill its whole share of the window.
    """
    under_threshold = int(threshold * budget.window) - budget.fixed
    if under_threshold < SMALLEST_ALLOWANCE:
        return budget.conversation
    return min(under_threshold, budget.conversation)


def needs_compaction(budget: Budget, threshold: float, conversation_tokens: int) -> bool:
    return SMALLEST_ALLOWANCE <= allowance(budget, threshold) < conversation_tokens


async def estimate_prompt(
    store: Store,
    prompt_builder: SystemPromptBuilder,
    agent: Agent,
    conversation: Conversation,
    given: RunRequest | None = None,
) -> PromptEstimate:
    """Estimates the next prompt, for the `given` request or one like the conversation's latest."""

    def read(connection: Connection) -> tuple[RunRequest, bool, list[ToolRecord], ContextSize]:
        wanted = RunFilter(conversation_id=conversation.id)
        latest = list_runs(connection, agent.user_id, wanted, Page(1, descending=True))
        request = given or (latest[0].request if latest else RunRequest())
        return (
            request,
            not given and _is_new_choice(connection, conversation.id, request.model),
            attached_tools(connection, agent.id),
            history.context_size(connection, conversation.id),
        )

    request, is_new_choice, attached, size = await store.read(read)
    if is_new_choice:
        # One exchange with a smaller model must not cost most of the context.
        usual = request.model_copy(update={"model": None})
        chosen, own = [await prompt_builder.window(agent, conversation, each) for each in (request, usual)]
        request = usual if chosen < own else request
    specs = {
        tool.name: ToolSpec(
            name=tool.name, description=tool.description, parameters=json.dumps(tool.parameters)
        )
        for tools in (attached, request.client_tools)
        for tool in tools
    }
    system_prompt = (await prompt_builder.of(agent, conversation, request)).fitted(list(specs.values()))
    budget = Budget.of(
        system_prompt.window, system_prompt.system, specs.values(), system_prompt.options.max_output_tokens
    )
    return PromptEstimate(system_prompt, list(specs.values()), budget, size)


def _is_new_choice(connection: Connection, conversation_id: str, model: str | None) -> bool:
    """Whether the latest exchange chose a model that the one before it did not."""
    if model is None:
        return False
    earlier = activity.run_before(
        connection, conversation_id, current_exchange.start(connection, conversation_id)
    )
    return earlier is None or earlier.request.model != model
