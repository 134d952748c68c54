from pathlib import Path

from pydantic import Field, HttpUrl, NonNegativeInt, Secret

from souveraine.settings.section import Section


class SoulSettings(Section):
    constitution_file: Path | None = None
    """The server's own constitution, which binds every agent. A relative path starts at the data folder."""
    webhook_url: Secret[HttpUrl] | None = None
    """Is told of every kill switch that trips."""
    agent_tokens_per_day: NonNegativeInt | None = None
    user_tokens_per_day: NonNegativeInt | None = None
    tokens_per_day: dict[str, NonNegativeInt] = Field(default_factory=dict)
    """By a user's name or an agent's id, caps that stand in for those two."""

    @property
    def has_caps(self) -> bool:
        return bool(self.tokens_per_day) or {self.agent_tokens_per_day, self.user_tokens_per_day} != {None}
