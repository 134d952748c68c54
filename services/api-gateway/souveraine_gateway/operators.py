"""What routes ask for when only an operator may call them."""

from typing import Annotated

from fastapi import Depends

from souveraine.errors import Forbidden
from souveraine.store.agent.agents import Agent
from souveraine_gateway.context import OwnedAgent, Visit, Visiting


def require_operator(visit: Visit) -> None:
    if not visit.caller.operator:
        raise Forbidden("This needs an operator's key: `souveraine keys create --user NAME --operator`.")


async def operators_only(visit: Visiting) -> None:
    """A dependency for a whole router."""
    require_operator(visit)


async def _operated_agent(visit: Visiting, agent: OwnedAgent) -> Agent:
    require_operator(visit)
    return agent


OperatedAgent = Annotated[Agent, Depends(_operated_agent)]
