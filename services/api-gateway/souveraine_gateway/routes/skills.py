from souveraine.core.skills.tiers import PATTERNS, find_skills
from souveraine.domain.skills import Skill, in_force
from souveraine_gateway.context import OwnedAgent, Visiting, new_router
from souveraine_gateway.wire.common import Json

router = new_router("skills")


@router.get("/agents/{agent_id}/skills")
async def list_skills(visit: Visiting, agent: OwnedAgent, after: str = "") -> Json:
    memory = await visit.gateway.memory(agent).read(patterns=PATTERNS)
    found = await find_skills(visit.gateway.settings.data_dir, agent.id, memory.files)
    return {
        "skills": [
            _skill_json(skill) for skill in in_force(found) if skill.name.casefold() > after.casefold()
        ],
        "problems": [{"tier": s.tier, "path": s.path, "problem": s.problem} for s in found if s.problem],
    }


def _skill_json(skill: Skill) -> Json:
    shown = ("name", "tier", "path", "description", "when_to_use", "tools")
    return {field: getattr(skill, field) for field in shown}
