"""The `skill` tool. It is not attached to agents: a turn has it while there is a skill to load."""

from collections.abc import Sequence

from pydantic import BaseModel

from souveraine.domain.skills import Skill
from souveraine.domain.text import one_line
from souveraine.errors import NotFound
from souveraine_consciousness.tools.definition import Tool, ToolContext


class SkillArguments(BaseModel):
    name: str


def skill_tools(skills: Sequence[Skill]) -> list[Tool[SkillArguments]]:
    loadable = {skill.name.casefold(): skill for skill in skills if skill.tier != "client"}

    async def run(context: ToolContext, arguments: SkillArguments) -> str:
        if (skill := loadable.get(one_line(arguments.name).casefold())) is None:
            names = ", ".join(skill.name for skill in loadable.values())
            raise NotFound(f"there is no skill {arguments.name!r} to load; the skills are: {names}")
        await context.guard.authorize(skill.scopes)
        advice = f"\nUse only these tools for it: {', '.join(skill.tools)}" if skill.tools else ""
        return f"Skill {skill.name}, from {skill.path} ({skill.tier}){advice}\n\n{skill.body}"

    description = "Load the instructions of a skill listed in <skills> before you use it."
    return [Tool("skill", description, SkillArguments, run, repeatable=True)] if loadable else []
