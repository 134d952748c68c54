"""Reading an agent's beliefs and personality, and queueing documents for it to ingest."""

import asyncio

from souveraine.core.belief_set import BeliefSet
from souveraine.domain.beliefs.belief import Belief, path_of
from souveraine.domain.beliefs.windows import windows
from souveraine.domain.beliefs.words import slug
from souveraine.domain.passes import INGEST
from souveraine.errors import Conflict, Invalid, NotFound, TooLarge
from souveraine.store.agent.agents import Agent
from souveraine.store.background import belief_jobs
from souveraine.store.background.belief_jobs import IngestJob
from souveraine_gateway.schemas.beliefs import Document
from souveraine_gateway.usecases.context import RequestContext

MAX_DOCUMENT_BYTES = 1_000_000


async def read_beliefs(context: RequestContext, agent: Agent) -> BeliefSet:
    return await BeliefSet.of(context.gateway, agent)


async def get_belief(context: RequestContext, agent: Agent, topic: str) -> Belief:
    belief_set, path = await BeliefSet.of(context.gateway, agent), path_of(slug(topic))
    if path in belief_set.problems:
        raise Conflict(f"{path} cannot be read: {belief_set.problems[path]}")
    if (belief := belief_set.beliefs.get(slug(topic))) is None:
        raise NotFound(f"this agent holds no belief about {topic[:80]!r}")
    return belief


async def ingest(context: RequestContext, agent: Agent, document: Document) -> IngestJob:
    """Queues the document. The ingest pass reads it in the background."""
    gateway = context.gateway
    if (size := len(document.text.encode())) > MAX_DOCUMENT_BYTES:
        raise TooLarge(f"the text has {size:,} bytes; a document may have {MAX_DOCUMENT_BYTES:,}")
    if not agent.flags(gateway.settings).beliefs_enabled:
        raise Conflict("beliefs are off for this agent; set `beliefs_enabled` in its `_souveraine`")
    if not (count := len(await asyncio.to_thread(windows, document.text))):
        raise Invalid("the text is empty")
    job = await gateway.store.write(
        belief_jobs.add_job, agent.id, document.source or "", document.text, count
    )
    await gateway.bus.wake(agent.id, [INGEST.name])
    return job


async def get_ingest_job(context: RequestContext, agent: Agent, job_id: str) -> IngestJob:
    return await context.gateway.store.read(belief_jobs.get_job, agent.id, job_id)
