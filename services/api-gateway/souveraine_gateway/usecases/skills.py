"""The skills that an agent can use. Those in its memory can be changed here."""

from collections.abc import Sequence

from souveraine.core.skills.tiers import PATTERNS, find_skills
from souveraine.domain.schedules import name_from_title
from souveraine.domain.skills import FILE_NAME, MAX_PER_TIER, Skill, effective_skills
from souveraine.domain.text import one_line
from souveraine.errors import Conflict, Forbidden, NotFound, TooLarge
from souveraine.store.agent.agents import Agent
from souveraine.v1.memfs_pb2 import Change, File
from souveraine_gateway.schemas.skills import SkillBody, SkillUpdate
from souveraine_gateway.usecases.context import RequestContext


async def list_skills(context: RequestContext, agent: Agent) -> Sequence[Skill]:
    """Those of every tier, including the broken and the overridden."""
    return (await _read(context, agent))[0]


async def get_skill(context: RequestContext, agent: Agent, name: str) -> tuple[Skill, File | None]:
    """The skill in force under this name, and its file if that is in the memory."""
    found, files = await _read(context, agent)
    for skill in effective_skills(found):
        if _same(skill.name, name):
            return skill, files[skill.path] if skill.tier == "agent" else None
    raise NotFound(f"Skill {name} not found")


async def create_skill(context: RequestContext, agent: Agent, body: SkillBody) -> None:
    found, files = await _read(context, agent)
    _check_free(found, body.name)
    if sum(skill.tier == "agent" for skill in found) >= MAX_PER_TIER:
        raise TooLarge(f"an agent's memory holds at most {MAX_PER_TIER} skills")
    # A skill that was renamed keeps its folder.
    folder, taken = name_from_title(body.name, "skill"), {path.split("/")[1].casefold() for path in files}
    names = (folder, *(f"{folder}-{number}" for number in range(2, len(taken) + 2)))
    path = f"skills/{next(name for name in names if name not in taken)}/{FILE_NAME}"
    await _write(context, agent, [body.change(File(path=path))], f"Create {path}")


async def update_skill(context: RequestContext, agent: Agent, name: str, update: SkillUpdate) -> None:
    skill, file = await _own_skill(context, agent, name)
    body = update.applied_to(skill)
    if not _same(body.name, name):
        _check_free(await list_skills(context, agent), body.name)
    await _write(context, agent, [body.change(file)], f"Edit {file.path}")


async def delete_skill(context: RequestContext, agent: Agent, name: str) -> None:
    """With the other files in its folder."""
    folder = (await _own_skill(context, agent, name))[1].path.rpartition("/")[0]
    listing = await context.gateway.memory(agent).list_folder(folder, recursive=True)
    changes = [Change(path=entry.path, delete=True) for entry in listing.entries if not entry.is_folder]
    await _write(context, agent, changes, f"Delete {folder}")


async def _read(context: RequestContext, agent: Agent) -> tuple[list[Skill], dict[str, File]]:
    files = (await context.gateway.memory(agent).read(patterns=PATTERNS)).files
    return await find_skills(context.settings.data_dir, agent.id, files), {file.path: file for file in files}


async def _own_skill(context: RequestContext, agent: Agent, name: str) -> tuple[Skill, File]:
    skill, file = await get_skill(context, agent, name)
    if file is None:
        raise Forbidden(f"the skill {skill.name} is not in the agent's memory, so it cannot be changed here")
    return skill, file


def _check_free(found: Sequence[Skill], name: str) -> None:
    """One of the server's may be overridden. One in the workspace would override this."""
    if any(skill.tier in ("agent", "project") and _same(skill.name, name) for skill in found):
        raise Conflict(f"the agent already has a skill named {name}")


def _same(name: str, other: str) -> bool:
    return one_line(name).casefold() == one_line(other).casefold()


async def _write(context: RequestContext, agent: Agent, changes: list[Change], summary: str) -> None:
    await context.gateway.memory(agent).write(changes, actor=context.actor, summary=summary)
