from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, HttpUrl, NonNegativeInt, Secret

from souveraine.settings.section import Section

Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Caps(Section):
    agent_tokens_per_day: NonNegativeInt | None = None
    user_tokens_per_day: NonNegativeInt | None = None
    tokens_per_day: dict[str, NonNegativeInt] = Field(default_factory=dict)
    """By a user's name or an agent's id, caps that stand in for those two."""
    agent_dollars_per_day: Dollars | None = None
    agent_dollars_per_month: Dollars | None = None
    server_dollars_per_day: Dollars | None = None
    server_dollars_per_month: Dollars | None = None
    dollars_per_day: dict[str, Dollars] = Field(default_factory=dict)
    """By an agent's id, caps that stand in for `agent_dollars_per_day`; likewise for the month."""
    dollars_per_month: dict[str, Dollars] = Field(default_factory=dict)

    @property
    def has_caps(self) -> bool:
        return self._has_any("_per_")

    @property
    def has_money_caps(self) -> bool:
        return self._has_any("dollars_per_")

    def overridden_by(self, saved: Mapping[str, Any]) -> Self:
        """With the caps that an operator saved. A table is merged entry by entry."""
        merged = {
            name: getattr(self, name) | cap if isinstance(cap, dict) else cap for name, cap in saved.items()
        }
        return self.model_copy(update=merged) if saved else self

    def _has_any(self, in_name: str) -> bool:
        return any(cap not in (None, {}) for name, cap in vars(self).items() if in_name in name)


class SoulSettings(Caps):
    constitution_file: Path | None = None
    """The server's own constitution, which binds every agent. A relative path starts at the data folder."""
    webhook_url: Secret[HttpUrl] | None = None
    """Is told of every kill switch that trips."""
