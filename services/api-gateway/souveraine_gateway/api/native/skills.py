"""The route that lists an agent's skills."""

from souveraine.domain.skills import effective_skills
from souveraine_gateway.http.dependencies import Context, OwnedAgent, new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.skills import skill_json
from souveraine_gateway.usecases import skills

router = new_router("skills")


@router.get("/agents/{agent_id}/skills")
async def list_skills(context: Context, agent: OwnedAgent, after: str = "") -> Json:
    found = await skills.list_skills(context, agent)
    return {
        "skills": [
            skill_json(skill) for skill in effective_skills(found) if skill.name.casefold() > after.casefold()
        ],
        "problems": [{"tier": s.tier, "path": s.path, "problem": s.problem} for s in found if s.problem],
    }
