"""API keys: the body that makes one, and its JSON."""

from pydantic import ConfigDict

from souveraine.store.account import users
from souveraine_gateway.schemas.common import Body, Json, Name, date


class NewKey(Body):
    # A misspelt limit must not make a key without it.
    model_config = ConfigDict(extra="forbid")

    user: str
    label: Name | None = None
    """What the key is for."""
    operator: bool = False
    agent_id: str | None = None
    """The id or name of the only agent that the key reaches."""
    read_only: bool = False


def key_json(key: users.ApiKey) -> Json:
    return vars(key) | {"created_at": date(key.created_at), "revoked_at": date(key.revoked_at)}
