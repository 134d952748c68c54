"""The schema of the model's decisions on old episodes."""

from typing import Annotated

from pydantic import BaseModel, Field

from souveraine.domain.beliefs.episodes import Fate


class Decision(BaseModel):
    number: int
    action: Fate


class Decisions(BaseModel):
    decisions: Annotated[list[Decision], Field(json_schema_extra={"maxItems": 10})]
