"""Routes that show an agent's beliefs and personality, and give it documents to ingest."""

from fastapi import Response

from souveraine.domain.beliefs.updates import strongest
from souveraine_gateway.http.dependencies import Context, ListPaging, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.beliefs import Document, belief_in_full, belief_json, job_json
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases import beliefs

router = new_router("beliefs")


@router.get("/agents/{agent_id}/beliefs")
async def list_beliefs(context: Context, agent: OwnedAgent, paging: ListPaging) -> list[Json]:
    belief_set = await beliefs.read_beliefs(context, agent)
    return paging.of([belief_json(belief) for belief in strongest(belief_set.beliefs.values())])


@router.get("/agents/{agent_id}/beliefs/{topic}")
async def read_belief(context: Context, agent: OwnedAgent, topic: str) -> Json:
    return belief_in_full(await beliefs.get_belief(context, agent, topic))


@router.get("/agents/{agent_id}/snapshot")
async def read_snapshot(context: Context, agent: OwnedAgent) -> Json:
    belief_set = await beliefs.read_beliefs(context, agent)
    updated_at = belief_set.personality.updated_at
    return {
        "text": belief_set.personality.text,
        "updated_at": updated_at and updated_at.isoformat(),
        "traits": [
            {"text": t.text, "category": t.category, "mentions": t.mentions} for t in belief_set.traits
        ],
        "problems": [f"{path}: {problem}" for path, problem in belief_set.problems.items()],
    }


@router.post("/agents/{agent_id}/ingest", status_code=202)
async def ingest(context: Context, agent: OwnedAgent, body: Document, response: Response) -> Json:
    job = await beliefs.ingest(context, agent, body)
    response.headers["Location"] = f"/v1/agents/{agent.id}/ingest/{job.id}"
    return job_json(job)


@router.get("/agents/{agent_id}/ingest/{job_id}")
async def read_ingest_job(context: Context, agent: OwnedAgent, job_id: str) -> Json:
    return job_json(await beliefs.get_ingest_job(context, agent, job_id))
