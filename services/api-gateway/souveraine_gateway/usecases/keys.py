"""API keys and their users. Only an operator may make, list or revoke a key."""

from souveraine.store.account import users
from souveraine_gateway.usecases.context import RequestContext


async def create_key(context: RequestContext, user: str, *, operator: bool) -> tuple[users.ApiKey, str]:
    """Returns the key's record and its secret, which cannot be read again."""
    context.require_operator()
    secret = await context.gateway.store.write(users.create_key, user, operator=operator)
    return await context.gateway.store.read(users.find_key, secret), secret


async def list_keys(context: RequestContext) -> list[users.ApiKey]:
    context.require_operator()
    return await context.gateway.store.read(users.list_keys)


async def revoke_key(context: RequestContext, key_id: str) -> users.ApiKey:
    context.require_operator()
    return await context.gateway.store.write(users.revoke_key, key_id)


async def caller_name(context: RequestContext) -> str:
    return await context.gateway.store.read(users.name_of, context.caller.user_id)
