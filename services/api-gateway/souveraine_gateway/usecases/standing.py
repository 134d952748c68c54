"""Whether an agent would take a message now."""

from sqlalchemy import Connection

from souveraine.core.policy.authorizer import load_effective_policy
from souveraine.core.policy.usage_caps import check_caps
from souveraine.errors import OverLimit
from souveraine.settings import Settings
from souveraine.store.agent.agents import Agent, get_agent
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.kill_switches import stop_json
from souveraine_gateway.usecases.context import RequestContext


async def standing(context: RequestContext, agent: Agent) -> Json:
    refusal = await context.gateway.store.read(why_refused, context.settings, agent.id)
    state, reason = refusal or ("running", None)
    return {"state": state, "reason": reason}


def why_refused(connection: Connection, settings: Settings, agent_id: str) -> tuple[str, str] | None:
    """The state in which the agent answers no message, and the reason."""
    if stop := get_agent(connection, agent_id).stop:
        return stop_json(stop)["state"], stop["reason"]
    try:
        check_caps(connection, settings, agent_id)
    except OverLimit as error:
        return "capped", str(error)
    reason = load_effective_policy(connection, settings, agent_id).blocked_reason
    return ("blocked", reason) if reason else None
