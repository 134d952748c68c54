"""The schema of the model's answer: a summary, and facts about the user."""

from functools import lru_cache
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, create_model

FACTS_PER_PIECE = 5
LONG_SUMMARY_TOKENS = 600


class Digest(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    facts: list[str]
    summary: str


@lru_cache(16)
def digest_schema(tokens: int) -> type[Digest]:
    """`Digest` with lengths, which stop a small model in time. Longer answers are accepted and clipped."""
    fact = Annotated[str, Field(json_schema_extra={"maxLength": 160})]
    summary = Field(min_length=1)
    # llama.cpp refuses a grammar that counts to thousands.
    if tokens < LONG_SUMMARY_TOKENS:
        summary = Field(min_length=1, json_schema_extra={"maxLength": tokens * 3})
    facts = Field(json_schema_extra={"maxItems": FACTS_PER_PIECE})
    return create_model("Digest", __base__=Digest, facts=(list[fact], facts), summary=(str, summary))
