"""Every route. A new group is a module here and a line in `ROUTERS`, which are tried in order."""

from souveraine_gateway.routes import (
    agent_files,
    agent_tools,
    agents,
    blocks,
    compaction,
    context_window,
    conversations,
    health,
    history,
    migration,
    models,
    passages,
    runs,
    schedules,
    skills,
    turns,
)

ROUTERS = [
    turns.router,
    health.router,
    models.router,
    agents.router,
    agent_files.router,
    migration.router,
    blocks.router,
    passages.router,
    agent_tools.router,
    conversations.router,
    history.router,
    compaction.router,
    context_window.router,
    runs.router,
    schedules.router,
    skills.router,
]
