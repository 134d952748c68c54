"""The schema of the model's answer: four elements, and perhaps a thought for the inbox."""

from typing import Annotated

from pydantic import BaseModel, Field

from souveraine.domain.text import clip, one_line

ELEMENT_TOKENS = 500
# The length steers a model that decodes by the schema. A longer answer from another is still taken.
Element = Annotated[str, Field(min_length=1, json_schema_extra={"maxLength": 300})]


class Elements(BaseModel):
    fold: Element
    chain: Element
    flame: Element
    anchor: Element
    thought: Annotated[str, Field(json_schema_extra={"maxLength": 200})] | None = None

    def text(self) -> str:
        named = {"Fold": self.fold, "Chain": self.chain, "Flame": self.flame, "Anchor": self.anchor}
        lines = {name: clip(one_line(text), ELEMENT_TOKENS) for name, text in named.items()}
        return "".join(f"- The {name}: {text}\n" for name, text in lines.items() if text)
