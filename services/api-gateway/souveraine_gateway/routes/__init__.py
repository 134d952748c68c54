"""Every route. A new group is a module here and a line in `ROUTERS`, which are tried in order."""

from souveraine_gateway.routes import (
    agent_tools,
    agents,
    blocks,
    conversations,
    health,
    history,
    models,
    passages,
    runs,
    schedules,
    turns,
)

ROUTERS = [
    turns.router,
    health.router,
    models.router,
    agents.router,
    blocks.router,
    passages.router,
    agent_tools.router,
    conversations.router,
    history.router,
    runs.router,
    schedules.router,
]
