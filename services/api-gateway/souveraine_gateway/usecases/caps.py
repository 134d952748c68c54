"""Caps on money and tokens. What an operator saves wins over the settings."""

from sqlalchemy import Connection

from souveraine.errors import Invalid
from souveraine.settings.soul import Caps
from souveraine.store.account import server_choices, users
from souveraine.store.agent import agents
from souveraine_gateway.schemas.caps import CapChanges
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases.context import RequestContext


async def get_caps(context: RequestContext) -> Json:
    """Of the caps for one user or agent, only an operator sees those of others."""

    def read(connection: Connection) -> Json:
        saved = Caps(**server_choices.get_choices(connection, "caps")).model_dump()
        configured = context.settings.soul.model_dump(include=set(Caps.model_fields))
        tables = [table for caps in (saved, configured) for table in caps.values() if isinstance(table, dict)]
        names = _names(connection, context, {holder for table in tables for holder in table})
        for table in tables:
            for holder in table.keys() - names.keys():
                del table[holder]
        return saved | {"configured": configured, "names": names}

    return await context.gateway.store.read(read)


async def change_caps(context: RequestContext, changes: CapChanges) -> Json:
    context.require_operator()

    def write(connection: Connection) -> None:
        saved = server_choices.lock_choices(connection, "caps")
        for name, value in changes.model_dump(exclude_unset=True).items():
            if not isinstance(value, dict):
                saved[name] = value
                continue
            capped = {holder for holder, cap in value.items() if cap is not None}
            known = _names(connection, context, capped)
            for holder in capped:
                if holder not in known or (name != "tokens_per_day" and known[holder] == holder):
                    raise Invalid(
                        f"{name}: there is no such agent{' or user' * (name == 'tokens_per_day')}: {holder}"
                    )
            saved[name] = {
                holder: cap for holder, cap in (saved.get(name, {}) | value).items() if cap is not None
            }
        server_choices.save_choices(connection, "caps", saved)

    await context.gateway.store.write(write)
    return await get_caps(context)


def _names(connection: Connection, context: RequestContext, holders: set[str]) -> dict[str, str]:
    """What to call each of these agents and users that exists, and that the caller may know of."""
    user_id = None if context.caller.operator else context.caller.user_id
    people = {name: name for name in users.known_names(connection, holders, user_id)}
    return people | agents.names_of(connection, holders, user_id)
