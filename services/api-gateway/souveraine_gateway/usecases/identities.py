"""Creating, changing and deleting identities, and linking them to agents and blocks."""

from collections.abc import Callable, Sequence

from sqlalchemy import Connection

from souveraine.store.agent import agents, identities
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.identities import AGENT_LINK, BLOCK_LINK, Identity
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.identities import IdentityQuery, IdentityUpdate, NewIdentity
from souveraine_gateway.usecases.block_lookup import find_block
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.identity_state import identity_state


async def get_identity(context: RequestContext, identity_id: str) -> Identity:
    return await context.gateway.store.read_small(identities.get, context.caller.user_id, identity_id)


async def show_identity(context: RequestContext, identity: Identity) -> Json:
    return await context.gateway.store.read(identity_state, identity)


async def list_identities(context: RequestContext, query: IdentityQuery) -> list[Json]:
    def read(connection: Connection) -> list[Json]:
        found = identities.of_user(connection, context.caller.user_id, query.wanted(), query.page())
        return [identity_state(connection, identity) for identity in found]

    return await context.gateway.store.read(read)


async def count_identities(context: RequestContext, query: IdentityQuery) -> int:
    return await context.gateway.store.read(identities.count, context.caller.user_id, query.wanted())


async def create_identity(context: RequestContext, body: NewIdentity, *, replacing: bool) -> Json:
    """With `replacing`, one that has the same key and project is changed instead."""
    new = body.identity(context.caller.user_id)

    def current(connection: Connection) -> Identity:
        return (replacing and _namesake(connection, new)) or new

    return await _save(context, current, body, replacing=replacing)


async def update_identity(
    context: RequestContext, identity: Identity, body: IdentityUpdate, *, replacing: bool = False
) -> Json:
    def current(connection: Connection) -> Identity:
        return identities.get(connection, identity.user_id, identity.id)

    return await _save(context, current, body, replacing=replacing)


async def delete_identity(context: RequestContext, identity: Identity) -> None:
    def transaction(connection: Connection) -> None:
        identities.lock_identities(connection, identity.user_id)
        identities.remove(connection, identity)

    await context.gateway.store.write(transaction)


async def set_attached(context: RequestContext, agent: Agent, identity: Identity, *, attached: bool) -> None:
    def transaction(connection: Connection) -> None:
        agents.lock_agent(connection, agent.id)
        identities.set_attached(connection, agent.user_id, agent.id, identity.id, attached=attached)

    await context.gateway.store.write(transaction)


def attach_imported(connection: Connection, agent_id: str, imported: Sequence[Identity]) -> None:
    """An identity that is here already, by its key and project, is attached as it is."""
    for identity in imported:
        identities.lock_identities(connection, identity.user_id)
        if (present := _namesake(connection, identity)) is None:
            identities.save(connection, identity)
        identities.add_links(connection, (present or identity).id, AGENT_LINK, [agent_id])


def _namesake(connection: Connection, identity: Identity) -> Identity | None:
    return identities.find_by_key(connection, identity.user_id, identity.identifier_key, identity.project_id)


async def _save(
    context: RequestContext,
    current: Callable[[Connection], Identity],
    body: IdentityUpdate,
    *,
    replacing: bool,
) -> Json:
    """The lists that the body gives join the old ones, unless they are `replacing` them."""
    user_id = context.caller.user_id
    for block_id in body.block_ids or ():
        await find_block(context, block_id)

    def transaction(connection: Connection) -> Json:
        identities.lock_identities(connection, user_id)
        identity = body.applied_to(current(connection), replacing=replacing)
        identities.save(connection, identity)
        for agent_id in body.agent_ids or ():
            agents.get_agent(connection, agent_id, user_id)
        for link, ids in ((AGENT_LINK, body.agent_ids), (BLOCK_LINK, body.block_ids)):
            if replacing and ids is not None:
                identities.clear_links(connection, identity.id, link)
            identities.add_links(connection, identity.id, link, ids or ())
        return identity_state(connection, identity)

    return await context.gateway.store.write(transaction)
