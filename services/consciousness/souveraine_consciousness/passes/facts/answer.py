"""The schemas of the model's three answers: on statements, on importance, and on a full room."""

from functools import lru_cache
from typing import Any, Literal

from pydantic import BaseModel, create_model

from souveraine.domain.facts.lines import Importance
from souveraine_consciousness.common.facts.answer import FactAnswer


class Outdated(BaseModel):
    number: int
    by: int


class Entries(BaseModel):
    operations: list[FactAnswer]
    outdated: list[Outdated] = []


class Merge(BaseModel):
    numbers: list[int]
    text: str


class Review(BaseModel):
    outdated: list[Outdated]
    merges: list[Merge]


@lru_cache(16)
def ratings_schema(count: int) -> type[BaseModel]:
    """A required field for each fact, so that an answer cannot pass over one."""
    rating = (Literal["core", "high", "normal", "low"], ...)
    fields: dict[str, Any] = {str(number): rating for number in range(1, count + 1)}
    return create_model("Ratings", **fields)


def ratings_in(answer: BaseModel) -> list[Importance]:
    """In the order of the facts."""
    return list(answer.model_dump().values())
