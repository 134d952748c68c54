"""Which models the agents have chosen."""

from sqlalchemy import Connection, select

from souveraine.store.account.providers import list_providers
from souveraine.store.db.schema import agents, conversations


def agents_by_model(connection: Connection) -> tuple[dict[str, list[str]], set[str]]:
    """The names of the agents that use each model handle, and the names of the stored providers."""
    own = agents.c.config[("model", "handle")].as_string()
    overriding = conversations.c.model_options["handle"].as_string()
    queries = (select(own, agents.c.name), select(overriding, agents.c.name).join_from(conversations, agents))
    found: dict[str, dict[str, None]] = {}
    for query in queries:
        named = query.where(query.selected_columns[0].is_not(None), agents.c.transition.is_(None))
        for handle, name in connection.execute(named):
            found.setdefault(handle, {})[name] = None
    stored = {provider.name for provider in list_providers(connection) if provider.settings}
    return {handle: sorted(names) for handle, names in found.items()}, stored
