"""The schema of the model's answer: four elements, perhaps a thought for the inbox, and statements."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, Field

from souveraine.domain.text import clip, one_line
from souveraine_consciousness.common.facts.statements import FEW_STATEMENTS, ShortStatement, StatementAnswer

_ELEMENT_TOKENS = 1000
Element = Annotated[str, Field(min_length=1)]
# The length steers a model that decodes by the schema. A longer answer from another is still taken.
ShortElement = Annotated[str, Field(min_length=1, json_schema_extra={"maxLength": 300})]


class Elements(BaseModel):
    fold: Element
    chain: Element
    flame: Element
    anchor: Element
    thought: str | None = None
    statements: Sequence[StatementAnswer] = ()

    def text(self) -> str:
        named = {"Fold": self.fold, "Chain": self.chain, "Flame": self.flame, "Anchor": self.anchor}
        lines = {name: clip(one_line(text), _ELEMENT_TOKENS) for name, text in named.items()}
        return "".join(f"- The {name}: {text}\n" for name, text in lines.items() if text)


class ReducedElements(Elements):
    fold: ShortElement
    chain: ShortElement
    flame: ShortElement
    anchor: ShortElement
    thought: Annotated[str, Field(json_schema_extra={"maxLength": 200})] | None = None
    statements: Sequence[ShortStatement] = Field((), json_schema_extra={"maxItems": FEW_STATEMENTS})
