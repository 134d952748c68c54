"""Reading an agent's beliefs and personality, and giving it documents to weigh."""

import asyncio
from typing import Annotated

from fastapi import Query, Response

from souveraine.core.beliefs import BeliefSet
from souveraine.domain.beliefs.belief import path_of
from souveraine.domain.beliefs.updates import strongest
from souveraine.domain.beliefs.windows import windows
from souveraine.domain.beliefs.words import slug
from souveraine.domain.passes import INGEST
from souveraine.errors import Conflict, Invalid, NotFound, TooLarge
from souveraine.store.background import beliefs as stored
from souveraine_gateway.context import OwnedAgent, Visiting, new_router
from souveraine_gateway.wire.beliefs import Document, belief_in_full, belief_json, job_json
from souveraine_gateway.wire.common import Json, OrderedPaging

router = new_router("beliefs")

MAX_DOCUMENT_BYTES = 1_000_000


@router.get("/agents/{agent_id}/beliefs")
async def list_beliefs(
    visit: Visiting, agent: OwnedAgent, paging: Annotated[OrderedPaging, Query()]
) -> list[Json]:
    shelf = await BeliefSet.of(visit.gateway, agent)
    return paging.of([belief_json(belief) for belief in strongest(shelf.beliefs.values())])


@router.get("/agents/{agent_id}/beliefs/{topic}")
async def read_belief(visit: Visiting, agent: OwnedAgent, topic: str) -> Json:
    shelf, path = await BeliefSet.of(visit.gateway, agent), path_of(slug(topic))
    if path in shelf.problems:
        raise Conflict(f"{path} cannot be read: {shelf.problems[path]}")
    if (belief := shelf.beliefs.get(slug(topic))) is None:
        raise NotFound(f"this agent holds no belief about {topic[:80]!r}")
    return belief_in_full(belief)


@router.get("/agents/{agent_id}/snapshot")
async def read_snapshot(visit: Visiting, agent: OwnedAgent) -> Json:
    shelf = await BeliefSet.of(visit.gateway, agent)
    updated_at = shelf.personality.updated_at
    return {
        "text": shelf.personality.text,
        "updated_at": updated_at and updated_at.isoformat(),
        "traits": [{"text": t.text, "category": t.category, "mentions": t.mentions} for t in shelf.traits],
        "problems": [f"{path}: {problem}" for path, problem in shelf.problems.items()],
    }


@router.post("/agents/{agent_id}/ingest", status_code=202)
async def ingest(visit: Visiting, agent: OwnedAgent, body: Document, response: Response) -> Json:
    gateway = visit.gateway
    if (size := len(body.text.encode())) > MAX_DOCUMENT_BYTES:
        raise TooLarge(f"the text has {size:,} bytes; a document may have {MAX_DOCUMENT_BYTES:,}")
    if not agent.flags(gateway.settings).beliefs_enabled:
        raise Conflict("beliefs are off for this agent; set `beliefs_enabled` in its `_souveraine`")
    if not (count := len(await asyncio.to_thread(windows, body.text))):
        raise Invalid("the text is empty")
    job = await gateway.store.write(stored.add_job, agent.id, body.source or "", body.text, count)
    await gateway.bus.wake(agent.id, [INGEST.name])
    response.headers["Location"] = f"/v1/agents/{agent.id}/ingest/{job.id}"
    return job_json(job)


@router.get("/agents/{agent_id}/ingest/{job_id}")
async def read_ingest_job(visit: Visiting, agent: OwnedAgent, job_id: str) -> Json:
    return job_json(await visit.gateway.store.read(stored.get_job, agent.id, job_id))
