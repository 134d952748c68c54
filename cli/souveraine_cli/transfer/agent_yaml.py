"""Reads an `agent.yaml` into the body of the request that creates the agent."""

from pathlib import Path
from typing import Any
from uuid import UUID

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from souveraine.errors import Invalid, TooLarge, describe_problems

MAX_BYTES = 64 * 1024
_NOTHING = ("", "~", "null", "Null", "NULL")


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_empty_values(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            raise ValueError("must hold `key: value` lines")
        return {key.lower(): value for key, value in table.items() if value not in _NOTHING}


class _Memory(_Table):
    git_enabled: bool | None = None
    auto_commit: bool | None = None


class _Subconscious(_Table):
    n1_enabled: bool | None = None
    inbox_enabled: bool | None = None


class _Reflection(_Table):
    enabled: bool | None = Field(None, serialization_alias="reflection_enabled")
    interval: int | None = Field(None, serialization_alias="reflection_interval")


class _Archivist(_Table):
    enabled: bool | None = Field(None, serialization_alias="archivist_enabled")
    threshold: float | None = Field(None, serialization_alias="archivist_threshold")


class _Agent(_Table):
    uuid: UUID | None = None
    name: str | None = None
    model: str | None = None
    timezone: str | None = None
    tags: list[str] | None = None
    memory: _Memory | None = None
    subconscious: _Subconscious | None = None
    reflection: _Reflection | None = None
    archivist: _Archivist | None = None

    @field_validator("uuid", mode="before")
    @classmethod
    def _without_prefix(cls, value: Any) -> Any:
        return value.lower().removeprefix("agent-") if isinstance(value, str) else value


def read_agent_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
        if len(raw) > MAX_BYTES:
            raise TooLarge(f"{path} is larger than {MAX_BYTES // 1024} KB")
        # BaseLoader leaves every scalar as text, so an agent named No or 007 keeps its name.
        agent = _Agent.model_validate(yaml.load(raw, yaml.BaseLoader))
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise Invalid(f"{path} is not valid YAML: {error}") from error
    except ValidationError as error:
        raise Invalid(f"{path}: {describe_problems(error.errors()).removeprefix(': ')}") from error

    body = agent.model_dump(mode="json", by_alias=True, exclude_none=True)
    if uuid := body.pop("uuid", None):
        body["id"] = f"agent-{uuid}"
    flags = body.pop("subconscious", {}) | body.pop("reflection", {}) | body.pop("archivist", {})
    return body | ({"_souveraine": flags} if flags else {})
