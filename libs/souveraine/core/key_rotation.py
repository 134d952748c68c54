"""Encrypts or signs stored data again under a new key. What the old key does not open stays as it is."""

from contextlib import suppress

from pydantic import SecretStr
from sqlalchemy import Connection

from souveraine.core.policy.audit_rewriting import sign_again
from souveraine.core.policy.server_rules import sign_saved_again
from souveraine.errors import Unavailable
from souveraine.runtime.secrets import seal, unseal
from souveraine.settings import Settings
from souveraine.settings.cluster import Purpose, setting_of
from souveraine.store.admin import owners
from souveraine.store.admin.sealed import reseal_all


def change_data_key(connection: Connection, settings: Settings, purpose: Purpose, old: str, new: str) -> None:
    """Moves all data of one purpose from the old key to the new. No service may be running."""
    before, after = (_with_key(settings, purpose, key) for key in (old, new))

    def reseal(sealed: str) -> str:
        with suppress(Unavailable):
            return seal(after, unseal(before, sealed, purpose), purpose)
        return sealed

    if purpose == "signing":
        for agent_id in owners.every_agent_id(connection):
            sign_again(connection, before, after, agent_id)
        sign_saved_again(connection, before, after)
    reseal_all(connection, purpose, reseal)


def _with_key(settings: Settings, purpose: Purpose, key: str) -> Settings:
    cluster = settings.cluster.model_copy(update={setting_of(purpose): SecretStr(key)})
    return settings.model_copy(update={"cluster": cluster})
