"""Checks that the secrets still decrypt what is stored, as a deleted secret is made anew at the start."""

from collections.abc import Iterator

from sqlalchemy import Connection, select

from souveraine.core.policy.authorizer import audit_head_is_valid
from souveraine.errors import Unavailable
from souveraine.runtime.secrets import unseal
from souveraine.settings import Settings
from souveraine.settings.cluster import Purpose
from souveraine.store.account.providers import list_providers
from souveraine.store.agent.git_choices import git_choices
from souveraine.store.agent.mcp_servers import mcp_servers
from souveraine.store.channels.channels import all_channels
from souveraine.store.db.schema import agents
from souveraine.store.policy import constitutions
from souveraine_cli.doctor.finding import Finding

_MOST_NAMED = 5
_REMEDY = "Put the old secret back from a backup. Otherwise enter those secrets and rules again."


def check_data_keys(connection: Connection, settings: Settings) -> list[Finding]:
    unopened: dict[Purpose, list[str]] = {}
    for purpose, what, sealed in _sealed(connection, settings):
        try:
            unseal(settings, sealed, purpose)
        except Unavailable:
            unopened.setdefault(purpose, []).append(what)
    audited = select(agents.c.id, agents.c.name).join(constitutions.audit_heads)
    for agent_id, name in connection.execute(audited).all():
        if not audit_head_is_valid(settings, agent_id, constitutions.get_stored_policy(connection, agent_id)):
            unopened.setdefault("signing", []).append(f"the rules and audit of {name}")
    return [
        Finding("secrets", "failed", f"the {purpose} secret does not fit {_listed(things)}", _REMEDY)
        for purpose, things in unopened.items()
    ]


def _sealed(connection: Connection, settings: Settings) -> Iterator[tuple[Purpose, str, str]]:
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
    if settings.cluster.own_secret("providers"):  # A gateway's container lacks it.
        for provider in list_providers(connection):
            if provider.sealed_key:
                yield "providers", f"the key of {provider.name}", provider.sealed_key


def _listed(things: list[str]) -> str:
    more = len(things) - _MOST_NAMED
    return ", ".join(things[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)
