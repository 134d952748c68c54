"""`Dialect`: the record of what one model requires and refuses. It is stored as JSON."""

from enum import StrEnum, auto
from typing import Literal

from pydantic import BaseModel, ConfigDict

SchemaMode = Literal["strict", "json_schema", "json_object", "prompt"]
SCHEMA_MODES: tuple[SchemaMode, ...] = ("strict", "json_schema", "json_object", "prompt")
"""The ways to ask for JSON, strongest first."""


class Quirk(StrEnum):
    JSON_TOOLS = auto()
    """It has no native tool calls."""
    MAX_COMPLETION_TOKENS = auto()
    RESPONSES = auto()
    """It takes tools only in the Responses format."""
    TOOLS_WITHOUT_REASONING = auto()
    REASONING_ALWAYS = auto()
    """Every earlier reply must carry reasoning, even one that another model made without."""
    SHORT_CALL_IDS = auto()
    SIGNED_CALLS = auto()
    REPLY_AFTER_RESULTS = auto()
    """A user's message may not follow a tool's result."""
    SCHEMA_IN_PROMPT = auto()
    """It accepts a schema and does not keep to it."""
    LOW_DEFAULT_CAP = auto()
    SEES = auto()
    """It has taken an image, so the refusal of another is about that image."""
    STALE_STATE = auto()
    """This prompt's signatures were refused."""
    CAP_OVERFLOWS = auto()
    """This prompt leaves no room for its output cap."""


_FOR_ONE_CALL = {Quirk.STALE_STATE, Quirk.CAP_OVERFLOWS}


class Dialect(BaseModel):
    model_config = ConfigDict(frozen=True)

    quirks: frozenset[str] = frozenset()
    refused: frozenset[str] = frozenset()
    """Fields, schema modes and `field=value` pairs that it does not take; also `images` and `responses`."""
    reasoning_field: str = "reasoning_content"
    output_limit: int = 0
    thinking_room: int = 0
    """Tokens to add to an output cap. Zero until the model has been seen to think."""
    opens_thinking: bool = False
    """Its template opens the thinking tag, so a reply holds only the closing one."""

    def with_quirk(self, *quirks: Quirk) -> "Dialect":
        return self.changed(quirks=self.quirks.union(quirks))

    def refusing(self, *names: str) -> "Dialect":
        return self.changed(refused=self.refused.union(names))

    def changed(self, **values: object) -> "Dialect":
        return self.model_copy(update=values)

    def with_lessons(self, before: "Dialect", after: "Dialect") -> "Dialect":
        """Adds what one call learnt between `before` and `after`, keeping what others learnt meanwhile."""
        changes = {name: value for name, value in vars(after).items() if value != getattr(before, name)}
        changes["quirks"] = self.quirks | (after.quirks - before.quirks - _FOR_ONE_CALL)
        changes["refused"] = self.refused | (after.refused - before.refused)
        return self.changed(**changes)
