"""Builds the system prompt from an agent's memory, policy and skills, for its model's window."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cachetools import LRUCache, TTLCache

from souveraine.core.backend import Backend
from souveraine.core.documents.shelf import ShelfReader
from souveraine.core.policy import server_rules
from souveraine.core.policy.authorizer import EffectivePolicy, effective_policy_from
from souveraine.core.prompt.agent_free import with_own_instructions
from souveraine.core.prompt.budget import Budget
from souveraine.core.prompt.section import PromptInputs
from souveraine.core.prompt.sections import documents
from souveraine.core.prompt.sections.constitution import bootstrapped, readable
from souveraine.core.prompt.system_message import PATTERNS, system_message
from souveraine.core.prompt.truncation import truncate
from souveraine.core.skills.tiers import find_skills
from souveraine.domain.blocks import block_tokens, blocks_in
from souveraine.domain.skills import Skill, effective_skills
from souveraine.store.agent.agents import Agent, ModelOptions
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.runs import RunRequest
from souveraine.store.policy import constitutions
from souveraine.store.policy.constitutions import NOTHING_STORED, StoredPolicy
from souveraine.v1.bifrost_pb2 import Model, ModelChoice
from souveraine.v1.memfs_pb2 import Snapshot
from souveraine.v1.messages_pb2 import ToolSpec

_MEMORY_CACHE_BYTES = 16 << 20
_MODEL_CACHE_SECONDS = 5


@dataclass(frozen=True)
class SystemPrompt:
    """The system message, with all that it was built from."""

    memory: Snapshot
    system: str
    options: ModelOptions
    window: int
    skills: Sequence[Skill]
    policy: EffectivePolicy
    """The policy when the prompt was built. Actions are decided on a fresh one."""
    sources: PromptInputs

    def whole_budget(self, tools: Sequence[ToolSpec]) -> Budget:
        """The budget as it would be with no block cut short, and no documents, which yield to blocks."""
        cut = self.sources.truncation or self.sources.document_tokens
        system = (
            system_message(replace(self.sources, truncation=None, document_tokens=0)) if cut else self.system
        )
        return Budget.of(self.window, system, tools, self.options.max_output_tokens)

    def fitted(self, tools: Sequence[ToolSpec]) -> "SystemPrompt":
        """This prompt, with its blocks cut if beside these tools they leave too little room to talk.

        Documents take a share of the room that is left.
        """
        blocks, budget = blocks_in(self.memory.files), self.whole_budget(tools)
        if budget.is_crowded(used := block_tokens(blocks.values())):
            sources = replace(self.sources, truncation=truncate(blocks, budget.block_allowance(used)))
        elif self.sources.agent.config.folders:
            sources = replace(self.sources, document_tokens=documents.allowance(budget.conversation))
        else:
            return self
        return replace(self, system=system_message(sources), sources=sources)


class SystemPromptBuilder:
    """Builds prompts, with caches, so keep one per process. An edit to memory still shows at once."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._memories = LRUCache[str, Snapshot](_MEMORY_CACHE_BYTES, lambda memory: memory.ByteSize() + 1000)
        self.shelves = ShelfReader(backend)
        self._constitutions = LRUCache[str, StoredPolicy](128)
        self._models: TTLCache[str, Model] = TTLCache(1000, _MODEL_CACHE_SECONDS)

    async def of(self, agent: Agent, conversation: Conversation, request: RunRequest) -> SystemPrompt:
        agent = agent.with_isolated(conversation.isolated_blocks)
        request = with_own_instructions(request, agent, conversation)
        options = _options(agent, conversation, request)
        policy = await self._policy(agent)
        memory = readable(await self._memory(agent), policy)
        window = await self._window(options)
        settings = self._backend.settings
        found = await find_skills(settings.data_dir, agent.id, memory.files, request.client_skills)
        found = [one for one in found if request.skill_tiers is None or one.tier in request.skill_tiers]
        skills = effective_skills(skill for skill in found if not any(map(policy.hides, skill.scopes)))
        shelf = await self.shelves.of(agent, lambda scope: not policy.evaluate(scope).allowed)
        sources = PromptInputs(
            settings, agent, request, memory, window, skills, bootstrapped(policy), shelf=shelf
        )
        return SystemPrompt(memory, system_message(sources), options, window, skills, policy, sources)

    async def window(self, agent: Agent, conversation: Conversation, request: RunRequest) -> int:
        return await self._window(_options(agent, conversation, request))

    async def _policy(self, agent: Agent) -> EffectivePolicy:
        settings = self._backend.settings
        server = await self._backend.store.read_small(server_rules.read_saved)
        if agent.constitution is None:
            return effective_policy_from(settings, agent.id, replace(NOTHING_STORED, server=server))
        # A signature always names the same document, so one that was verified need not be read again.
        if (stored := self._constitutions.get(agent.constitution)) is None:
            stored = replace(
                await self._backend.store.read(constitutions.get_stored_policy, agent.id), stop=None
            )
        policy = effective_policy_from(settings, agent.id, replace(stored, server=server))
        if policy.verified and stored.signature:
            self._constitutions[stored.signature] = stored
        return policy

    async def _memory(self, agent: Agent) -> Snapshot:
        known = self._memories.get(agent.id, Snapshot())
        memory = await self._backend.memory(agent).read(
            patterns=PATTERNS, with_outline=True, known_version=known.version
        )
        if memory.unchanged:
            return known
        if memory.ByteSize() < _MEMORY_CACHE_BYTES // 4:
            self._memories[agent.id] = memory
        return memory

    async def _window(self, options: ModelOptions) -> int:
        if (model := self._models.get(handle := options.handle or "")) is None:
            model = self._models[handle] = await self._backend.peers.bifrost.Describe(
                ModelChoice(handle=handle)
            )
        return options.window_with(model)


def _options(agent: Agent, conversation: Conversation, request: RunRequest) -> ModelOptions:
    options = agent.config.model.overridden_by(conversation.model_options).overridden_by(request.options)
    return options.overridden_by(ModelOptions(handle=request.model))
