"""The schemas of the model's answers to the belief engine. `Score` is in `souveraine.domain.beliefs`."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from souveraine.domain.beliefs.evidence import Line
from souveraine.domain.beliefs.updates import Proposal


class Revision(BaseModel):
    beliefs: Annotated[list[Proposal], Field(json_schema_extra={"minItems": 1, "maxItems": 2})]
    insight: Line = ""


def revision_schema(topics: Sequence[str]) -> type[Revision]:
    """Steers a small model to a topic that has a name already. Any other is still taken."""

    class SteeredRevision(Revision):
        @classmethod
        def model_json_schema(cls, *args: Any, **options: Any) -> dict[str, Any]:
            schema = Revision.model_json_schema(*args, **options)
            schema["$defs"]["Proposal"]["properties"]["topic"] = {"type": "string", "enum": list(topics)}
            return schema

    return SteeredRevision if topics else Revision


class Fact(BaseModel):
    fact: Line
    contradicts: Line = ""


class Trait(BaseModel):
    category: Literal["personality", "preferences", "knowledge", "relationships"]
    trait: Line


class Extraction(BaseModel):
    facts: Annotated[list[Fact], Field(json_schema_extra={"maxItems": 5})]
    questions: Annotated[list[Line], Field(json_schema_extra={"maxItems": 3})]
    traits: Annotated[list[Trait], Field(json_schema_extra={"maxItems": 1})]
