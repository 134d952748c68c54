"""Checks that the secrets still decrypt what is stored, as a deleted secret is made anew at the start."""

from sqlalchemy import Connection

from souveraine.core.policy.authorizer import audit_head_is_valid
from souveraine.errors import Unavailable
from souveraine.runtime.secrets import unseal
from souveraine.settings import Settings
from souveraine.settings.cluster import Purpose
from souveraine.store.admin.sealed import sealed_secrets
from souveraine.store.policy import constitutions
from souveraine_cli.doctor.finding import Finding

_MOST_NAMED = 5
_REMEDY = "Put the old secret back from a backup. Otherwise enter those secrets and rules again."


def check_data_keys(connection: Connection, settings: Settings) -> list[Finding]:
    unopened: dict[Purpose, list[str]] = {}
    for purpose, what, sealed in sealed_secrets(connection):
        if purpose == "providers" and not settings.cluster.own_secret(purpose):
            continue  # A gateway's container lacks it.
        try:
            unseal(settings, sealed, purpose)
        except Unavailable:
            unopened.setdefault(purpose, []).append(what)
    for agent_id, name in constitutions.audited_agents(connection).items():
        if not audit_head_is_valid(settings, agent_id, constitutions.get_stored_policy(connection, agent_id)):
            unopened.setdefault("signing", []).append(f"the rules and audit of {name}")
    return [
        Finding("secrets", "failed", f"the {purpose} secret does not fit {_listed(things)}", _REMEDY)
        for purpose, things in unopened.items()
    ]


def _listed(things: list[str]) -> str:
    more = len(things) - _MOST_NAMED
    return ", ".join(things[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)
