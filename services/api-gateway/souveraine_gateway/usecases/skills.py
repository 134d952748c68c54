"""The skills that an agent can use."""

from collections.abc import Sequence

from souveraine.core.skills.tiers import PATTERNS, find_skills
from souveraine.domain.skills import Skill
from souveraine.store.agent.agents import Agent
from souveraine_gateway.usecases.context import RequestContext


async def list_skills(context: RequestContext, agent: Agent) -> Sequence[Skill]:
    """Those of every tier, including the broken and the overridden."""
    memory = await context.gateway.memory(agent).read(patterns=PATTERNS)
    return await find_skills(context.settings.data_dir, agent.id, memory.files)
