"""Routes for an agent's skills."""

from souveraine.domain.skills import effective_skills
from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.skills import SkillBody, SkillUpdate, skill_json, whole_skill_json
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


@router.post("/agents/{agent_id}/skills")
async def create_skill(context: Context, agent: OwnedAgent, body: SkillBody) -> Json:
    """Writes it into the agent's memory."""
    await skills.create_skill(context, agent, body)
    return await retrieve_skill(context, agent, body.name)


@router.get("/agents/{agent_id}/skills/{skill_name:path}")
async def retrieve_skill(context: Context, agent: OwnedAgent, skill_name: str) -> Json:
    return whole_skill_json(*await skills.get_skill(context, agent, skill_name))


@router.patch("/agents/{agent_id}/skills/{skill_name:path}")
async def update_skill(context: Context, agent: OwnedAgent, skill_name: str, body: SkillUpdate) -> Json:
    await skills.update_skill(context, agent, skill_name, body)
    return await retrieve_skill(context, agent, body.name or skill_name)


@router.delete("/agents/{agent_id}/skills/{skill_name:path}")
async def delete_skill(context: Context, agent: OwnedAgent, skill_name: str) -> Json:
    """Deletes its folder from the memory."""
    await skills.delete_skill(context, agent, skill_name)
    return {"name": skill_name, "deleted": True}
