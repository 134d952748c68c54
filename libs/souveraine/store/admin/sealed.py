"""Where the store holds encrypted values, to check them or encrypt them again."""

from collections.abc import Callable, Iterator

from sqlalchemy import Column, Connection, select, update

from souveraine.settings.cluster import Purpose
from souveraine.store.account.providers import list_providers, providers
from souveraine.store.agent.forgettings import forgettings
from souveraine.store.agent.git_choices import git_choices
from souveraine.store.agent.mcp_oauth import mcp_oauth_values
from souveraine.store.agent.mcp_servers import mcp_servers
from souveraine.store.channels.channels import all_channels, channels
from souveraine.store.db.schema import agents


def reseal_all(connection: Connection, purpose: Purpose, reseal: Callable[[str], str]) -> None:
    if purpose == "signing":
        _reseal_column(connection, forgettings.c.sealed, reseal)
    elif purpose == "tools":
        _reseal_column(connection, mcp_servers.c.sealed_config, reseal)
        _reseal_column(connection, mcp_oauth_values.c.sealed_value, reseal)
        _reseal_column(connection, channels.c.sealed_token, reseal)
        _reseal_column(connection, channels.c.sealed_state, reseal)
        for agent_id, config in connection.execute(select(agents.c.id, agents.c.config)).all():
            if secrets := config.get("sealed_secrets"):
                changed = config | {"sealed_secrets": {name: reseal(each) for name, each in secrets.items()}}
                connection.execute(update(agents).where(agents.c.id == agent_id).values(config=changed))
    elif purpose == "git":
        _reseal_column(connection, git_choices.c.sealed_credentials, reseal)
        # Memfs keeps a copy, which the next sweep replaces.
        with_credentials = update(git_choices).where(git_choices.c.sealed_credentials != "")
        connection.execute(with_credentials.values(revision=git_choices.c.revision + 1, delivered=False))
    else:
        _reseal_column(connection, providers.c.sealed_key, reseal)


def sealed_secrets(connection: Connection) -> Iterator[tuple[Purpose, str, str]]:
    """Each secret that a person entered: its purpose, what to call it and its encrypted value."""
    for name, secrets in connection.execute(select(agents.c.name, agents.c.config["sealed_secrets"])):
        for key, sealed in (secrets or {}).items():
            yield "tools", f"{key} of {name}", sealed
    for name, sealed in connection.execute(select(mcp_servers.c.name, mcp_servers.c.sealed_config)):
        yield "tools", f"the MCP server {name}", sealed
    for channel in all_channels(connection):
        yield "tools", f"the channel {channel.name}", channel.sealed_token
    credentials = git_choices.c.sealed_credentials
    for name, sealed in connection.execute(
        select(agents.c.name, credentials).join(git_choices).where(credentials != "")
    ):
        yield "git", f"the remote of {name}", sealed
    for provider in list_providers(connection):
        if provider.sealed_key:
            yield "providers", f"the key of {provider.name}", provider.sealed_key


def _reseal_column(connection: Connection, column: Column[str], reseal: Callable[[str], str]) -> None:
    [key] = column.table.primary_key
    for row_key, sealed in connection.execute(select(key, column).where(column != "")).all():
        connection.execute(update(column.table).where(key == row_key).values({column: reseal(sealed)}))
