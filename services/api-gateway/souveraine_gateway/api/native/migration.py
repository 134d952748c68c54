"""Routes through which `souveraine migrate` copies another server's agents. Each is safe to repeat."""

from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.agent_file import AgentFile
from souveraine_gateway.schemas.common import Json, Name
from souveraine_gateway.schemas.migration import MessageBatch, PassageBatch
from souveraine_gateway.usecases.transfer import migration

router = new_router("migration", "/v1/migration")


@router.post("/definitions")
async def copy_definitions(
    context: Context, file: AgentFile, model: Name | None = None, dry_run: bool = False
) -> Json:
    """An agent file whose ids are the other server's. Agents that were copied before are left as they are."""
    return await migration.copy_definitions(context, file, model, dry_run=dry_run)


@router.post("/agents/{agent_id}/messages")
async def copy_messages(context: Context, agent: OwnedAgent, body: MessageBatch) -> Json:
    """Adds those that the conversation lacks. A call and its result must come in the same batch."""
    return await migration.copy_messages(context, agent, body)


@router.post("/agents/{agent_id}/passages")
async def copy_passages(context: Context, agent: OwnedAgent, body: PassageBatch) -> Json:
    """With an `archive` they go into its copy, which is made if need be, and which the agent then holds."""
    return await migration.copy_passages(context, agent, body)
