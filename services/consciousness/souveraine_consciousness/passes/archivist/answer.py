"""The schema of the model's answer: a summary, and the statements that may be facts."""

from functools import lru_cache

from pydantic import BaseModel, ConfigDict, Field, create_model

from souveraine_consciousness.common.facts.statements import FEW_STATEMENTS, ShortStatement, StatementAnswer

LONG_SUMMARY_TOKENS = 600


class Digest(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    statements: list[StatementAnswer] = []
    summary: str = Field(min_length=1)


@lru_cache(16)
def reduced_digest(tokens: int) -> type[Digest]:
    """`Digest` with lengths, which stop a small model in time. Longer answers are accepted."""
    summary = Field(min_length=1)
    # llama.cpp refuses a grammar that counts to thousands.
    if tokens < LONG_SUMMARY_TOKENS:
        summary = Field(min_length=1, json_schema_extra={"maxLength": tokens * 3})
    statements: list[ShortStatement] = Field([], json_schema_extra={"maxItems": FEW_STATEMENTS})
    return create_model(
        "Digest", __base__=Digest, statements=(list[ShortStatement], statements), summary=(str, summary)
    )
