"""Gathers the part of a prompt that is not the conversation: memory, and the model's window."""

from collections.abc import Sequence
from dataclasses import dataclass

from cachetools import LRUCache, TTLCache

from souveraine.backend import Backend
from souveraine.prompt.section import Sources
from souveraine.prompt.system import PATTERNS, system_message
from souveraine.skills.skill import Skill, in_force
from souveraine.skills.tiers import find_skills
from souveraine.store.agents import Agent, ModelOptions
from souveraine.store.conversations import Conversation
from souveraine.store.runs import RunRequest
from souveraine.v1.bifrost_pb2 import Model, ModelChoice
from souveraine.v1.memfs_pb2 import ReadRequest, Snapshot

_MEMORY_CACHE_BYTES = 16 << 20
_MODEL_CACHE_SECONDS = 5


@dataclass(frozen=True)
class Preamble:
    memory: Snapshot
    system: str
    options: ModelOptions
    window: int
    skills: Sequence[Skill]


class Preambles:
    """One to a process. Memory is checked against memfs every time, so an edit shows at once."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._memories = LRUCache[str, Snapshot](_MEMORY_CACHE_BYTES, lambda memory: memory.ByteSize() + 1000)
        self._models: TTLCache[str, Model] = TTLCache(1000, _MODEL_CACHE_SECONDS)

    async def of(self, agent: Agent, conversation: Conversation, request: RunRequest) -> Preamble:
        options = agent.config.model.overridden_by(conversation.model_options)
        options = options.overridden_by(ModelOptions(handle=request.model))
        memory = await self._memory(agent)
        window = options.context_window or (await self._model(options.handle or "")).context_window
        settings = self._backend.settings
        skills = in_force(await find_skills(settings.data_dir, agent.id, memory.files, request.client_skills))
        system = system_message(Sources(settings, agent, request, memory, window, skills))
        return Preamble(memory, system, options, window, skills)

    async def _memory(self, agent: Agent) -> Snapshot:
        known = self._memories.get(agent.id, Snapshot())
        request = ReadRequest(
            repository=agent.memory, patterns=PATTERNS, with_outline=True, known_version=known.version
        )
        memory = await self._backend.memfs(agent).Read(request)
        if memory.unchanged:
            return known
        if memory.ByteSize() < _MEMORY_CACHE_BYTES // 4:
            self._memories[agent.id] = memory
        return memory

    async def _model(self, handle: str) -> Model:
        if (model := self._models.get(handle)) is None:
            model = self._models[handle] = await self._backend.peers.bifrost.Describe(
                ModelChoice(handle=handle)
            )
        return model
