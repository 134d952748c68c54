"""API keys and their users. Only an operator may make, list or revoke a key."""

from souveraine.store.account import users
from souveraine_gateway.schemas.keys import NewKey
from souveraine_gateway.usecases.context import RequestContext


async def create_key(context: RequestContext, body: NewKey) -> tuple[users.ApiKey, str]:
    """Returns the key's record and its secret, which cannot be read again."""
    context.require_operator()
    secret = await context.gateway.store.write(
        users.create_key, body.user, operator=body.operator, agent=body.agent_id, read_only=body.read_only
    )
    return await context.gateway.store.read(users.find_key, secret), secret


async def list_keys(context: RequestContext) -> list[users.ApiKey]:
    context.require_operator()
    return await context.gateway.store.read(users.list_keys)


async def revoke_key(context: RequestContext, key_id: str) -> users.ApiKey:
    context.require_operator()
    return await context.gateway.store.write(users.revoke_key, key_id)


async def caller_name(context: RequestContext) -> str:
    return await context.gateway.store.read(users.name_of, context.caller.user_id)
