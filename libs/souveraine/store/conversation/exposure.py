"""Tracks how far outside text may have reached into an agent's memory and workspace, across conversations."""

from collections.abc import Sequence
from enum import IntEnum

from sqlalchemy import Connection, bindparam, select, update

from souveraine.domain.tool_actions import BUILT_IN_TOOLS, OWN_TOOLS, WEB_TOOLS, WORKSPACE_WRITERS
from souveraine.store.agent.agents import AgentConfig
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import agents
from souveraine.v1.messages_pb2 import ROLE_TOOL, Message

_WRITE_NO_FILES = BUILT_IN_TOOLS.keys() - WORKSPACE_WRITERS
_RAISE = Prepared(
    update(agents)
    .where(agents.c.id == bindparam("agent_id"), agents.c.exposure == bindparam("below"))
    .values(exposure=agents.c.exposure + 1)
)


class Exposure(IntEnum):
    NONE = 0
    MEMORY = 1
    """It has read outside text, which the model, the background and the journal all carry into the memory."""
    WORKSPACE = 2
    """Since then it has also called a tool that can write files."""


def record_outside_text(connection: Connection, agent_id: str) -> None:
    _RAISE.run(connection, {"agent_id": agent_id, "below": Exposure.NONE.value})


def record_messages(connection: Connection, agent_id: str, new: Sequence[Message]) -> None:
    for message in new:
        is_outside = message.role == ROLE_TOOL and message.name not in OWN_TOOLS
        if message.attachments or (is_outside and not (message.failed and message.name in WEB_TOOLS)):
            record_outside_text(connection, agent_id)
        if any(call.name not in _WRITE_NO_FILES for call in message.tool_calls):
            _RAISE.run(connection, {"agent_id": agent_id, "below": Exposure.MEMORY.value})


def exposure_of(connection: Connection, agent_id: str) -> Exposure:
    """An agent's exposure, including what a shared block or archive can carry over from another agent."""
    row = agents.c
    own = connection.execute(select(row.exposure, row.user_id, row.config).where(row.id == agent_id)).one()
    if own.exposure or not (shared := _shared(own.config)):
        return Exposure(own.exposure)
    exposed = connection.scalars(select(row.config).where(row.user_id == own.user_id, row.exposure > 0)).all()
    return Exposure.MEMORY if any(shared & _shared(config) for config in exposed) else Exposure.NONE


def _shared(stored: object) -> set[str]:
    config = AgentConfig.model_validate(stored)
    return {*config.shared_blocks.values(), *config.archives}
