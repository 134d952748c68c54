"""Importing the agents of a Letta agent file."""

from souveraine.domain.ids import new_id
from souveraine_gateway.schemas.agent_file import AgentFile
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.transfer.installer import ImportPlan, install
from souveraine_gateway.usecases.transfer.planner import ImportOptions, plan_import


async def import_agent_file(context: RequestContext, file: AgentFile, options: ImportOptions) -> ImportPlan:
    """Every agent gets a new id. Returns what was installed."""
    plan = await plan_import(context, file, [new_id("agent") for _ in file.agents], options)
    await install(context, plan)
    return plan
