"""What routes ask FastAPI for: the context, the things that a path names, and common headers."""

from typing import Annotated

from fastapi import Depends, Query, Request

from souveraine.errors import Invalid
from souveraine.settings.flags import Bandwidth
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation.runs import Run
from souveraine_gateway.schemas.common import MAX_NAME, OrderedPaging
from souveraine_gateway.schemas.notices import KINDS
from souveraine_gateway.usecases.context import RequestContext

_BANDWIDTH_HEADER = "X-Souveraine-Bandwidth"


ListPaging = Annotated[OrderedPaging, Query()]
"""The paging parameters of a short list, which `paging.of` applies."""


async def _context(request: Request) -> RequestContext:
    project = request.headers.get("X-Project-Id", request.headers.get("X-Project"))
    if project is not None and not 0 < len(project) <= MAX_NAME:
        raise Invalid(f"the header X-Project-Id or X-Project must have from 1 to {MAX_NAME} characters")
    return RequestContext(
        request.app.state.gateway, request.scope["caller"], project, request.scope.get("seen")
    )


Context = Annotated[RequestContext, Depends(_context)]


async def _owned_agent(context: Context, agent_id: str) -> Agent:
    return await context.agent(agent_id)


OwnedAgent = Annotated[Agent, Depends(_owned_agent)]


async def _owned_run(context: Context, run_id: str) -> Run:
    return await context.run(run_id)


OwnedRun = Annotated[Run, Depends(_owned_run)]


async def operators_only(context: Context) -> None:
    """Refuses other callers before their body is validated. The use cases check again for themselves."""
    context.require_operator()


async def _operated_agent(context: Context, agent: OwnedAgent) -> Agent:
    context.require_operator()
    return agent


OperatedAgent = Annotated[Agent, Depends(_operated_agent)]


def requested_bandwidth(request: Request) -> Bandwidth | None:
    """The bandwidth that the request's header asks for, if it has one."""
    if not (asked := request.headers.get(_BANDWIDTH_HEADER, "").strip().lower()):
        return None
    if asked not in KINDS:
        raise Invalid(f"the header {_BANDWIDTH_HEADER} must be high, medium, low or minimal")
    return asked
