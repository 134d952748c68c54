"""Encrypts or signs stored data again under a new key. What the old key does not open stays as it is."""

from collections.abc import Callable
from contextlib import suppress

from pydantic import SecretStr
from sqlalchemy import Column, Connection, select, update

from souveraine.core.policy.audit_rewriting import sign_again
from souveraine.core.policy.server_rules import sign_saved_again
from souveraine.errors import Unavailable
from souveraine.runtime.secrets import seal, unseal
from souveraine.settings import Settings
from souveraine.settings.cluster import Purpose, setting_of
from souveraine.store.account.providers import providers
from souveraine.store.agent.forgettings import forgettings
from souveraine.store.agent.git_choices import git_choices
from souveraine.store.agent.mcp_oauth import mcp_oauth_values
from souveraine.store.agent.mcp_servers import mcp_servers
from souveraine.store.channels.channels import channels
from souveraine.store.db.schema import agents


def change_data_key(connection: Connection, settings: Settings, purpose: Purpose, old: str, new: str) -> None:
    """Moves all data of one purpose from the old key to the new. No service may be running."""
    before, after = (_with_key(settings, purpose, key) for key in (old, new))

    def reseal(sealed: str) -> str:
        with suppress(Unavailable):
            return seal(after, unseal(before, sealed, purpose), purpose)
        return sealed

    if purpose == "signing":
        for agent_id in connection.scalars(select(agents.c.id)).all():
            sign_again(connection, before, after, agent_id)
        sign_saved_again(connection, before, after)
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


def _with_key(settings: Settings, purpose: Purpose, key: str) -> Settings:
    cluster = settings.cluster.model_copy(update={setting_of(purpose): SecretStr(key)})
    return settings.model_copy(update={"cluster": cluster})


def _reseal_column(connection: Connection, column: Column[str], reseal: Callable[[str], str]) -> None:
    [key] = column.table.primary_key
    for row_key, sealed in connection.execute(select(key, column).where(column != "")).all():
        connection.execute(update(column.table).where(key == row_key).values({column: reseal(sealed)}))
