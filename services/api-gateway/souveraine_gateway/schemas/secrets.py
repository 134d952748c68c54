"""An agent's secrets, which clients can set but read back only by name."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from souveraine.domain.ids import derived_id
from souveraine.runtime.secrets import seal
from souveraine.settings import Settings
from souveraine.store.agent.agents import Agent
from souveraine_gateway.schemas.common import Body, Json

MASK = "********"
"""Shown for every value. Sent back, it keeps the value, since clients change one secret by sending all."""

MAX_SECRETS = 64

SecretName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=128)]
_Value = Annotated[str, Field(max_length=16_000)]
Secrets = Annotated[dict[SecretName, _Value], Field(max_length=MAX_SECRETS)]


class SecretValue(Body):
    value: _Value = Field(repr=False)


def with_secrets(settings: Settings, agent: Agent, secrets: dict[str, str] | None) -> Agent:
    """The agent with all its secrets replaced, unless `secrets` is None."""
    if secrets is None:
        return agent
    kept = agent.config.sealed_secrets
    sealed = {
        key: kept[key] if value == MASK and key in kept else seal(settings, value, "tools")
        for key, value in secrets.items()
    }
    return replace(agent, config=agent.config.model_copy(update={"sealed_secrets": sealed}))


def secrets_json(agent: Agent) -> list[Json]:
    return [
        {"id": derived_id("agent-env", agent.id, key), "agent_id": agent.id, "key": key, "value": MASK}
        for key in sorted(agent.config.sealed_secrets)
    ]
