"""API keys and their users. Only an operator may make or revoke a key, or list other users'."""

from souveraine.core.backend import Backend
from souveraine.store.account import sign_in_links, users
from souveraine_gateway.schemas.keys import NewKey
from souveraine_gateway.usecases.context import RequestContext


async def create_key(context: RequestContext, body: NewKey) -> tuple[users.ApiKey, str]:
    """Returns the key's record and its secret, which cannot be read again."""
    context.require_operator()
    secret = await context.gateway.store.write(
        users.create_key,
        body.user,
        operator=body.operator,
        agent=body.agent_id,
        read_only=body.read_only,
        label=body.label,
    )
    return await context.gateway.store.read(users.find_key, secret), secret


async def list_keys(context: RequestContext) -> list[users.ApiKey]:
    context.require_operator()
    return await context.gateway.store.read(users.list_keys)


async def list_own_keys(context: RequestContext) -> list[users.ApiKey]:
    return await context.gateway.store.read(users.list_keys, context.caller.user_id)


async def revoke_key(context: RequestContext, key_id: str) -> users.ApiKey:
    context.require_operator()
    return await context.gateway.store.write(users.revoke_key, key_id)


async def caller_name(context: RequestContext) -> str:
    return await context.gateway.store.read(users.name_of, context.caller.user_id)


async def redeem_link(backend: Backend, token: str) -> tuple[str, str]:
    """Returns the first user's name and a new key. Anyone may try, so a wrong token takes no write lock."""
    await backend.store.read_small(sign_in_links.require_link, token)
    return await backend.store.write(sign_in_links.redeem_link, token)
