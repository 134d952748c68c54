from pydantic import Field

from souveraine.settings.section import Section


class MultiAgentSettings(Section):
    """A chain is all the messages between agents and delegated tasks that follow from one turn."""

    max_depth: int = Field(5, ge=1)
    """How many messages or tasks may follow from one another. An answer sent as a message counts."""
    max_calls: int = Field(50, ge=1)
    """Messages and tasks in one chain."""
    busy_wait_seconds: float = Field(600, gt=0)
    """How long a caller waits for a busy agent to take its message."""
