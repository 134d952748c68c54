"""Identities as Letta shows them, with their links."""

from sqlalchemy import Connection

from souveraine.store.agent import identities, shared_blocks
from souveraine.store.agent.identities import Identity
from souveraine_gateway.schemas.blocks import agent_prefix
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.identities import identity_json


def identity_state(connection: Connection, identity: Identity) -> Json:
    def has_home(block_id: str) -> bool:
        """An agent's own blocks go with the agent, while their links stay."""
        return bool(
            shared_blocks.find(connection, identity.user_id, block_id)
            or shared_blocks.agents_with_id_prefix(connection, identity.user_id, agent_prefix(block_id))
        )

    block_ids = list(filter(has_home, identities.block_ids(connection, identity.id)))
    return identity_json(identity, identities.agent_ids(connection, identity.id), block_ids)


def identity_fields(connection: Connection, agent_id: str) -> Json:
    """The fields of an agent's state."""
    held = [identity_state(connection, each) for each in identities.of_agent(connection, agent_id)]
    return {"identities": held, "identity_ids": [each["id"] for each in held]}
