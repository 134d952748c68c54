"""What an operator sets for the server and a user may override for one agent."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

AsterForm = Literal["auto", "full", "reduced", "cautious"]
Bandwidth = Literal["high", "medium", "low", "minimal"]
Distilling = Literal["always", "never", "auto"]
Strategy = Annotated[
    Literal["summary", "sliding_reflect", "sliding_window", "cull", "microcompact"],
    BeforeValidator(lambda name: name.lower().replace("-", "_") if isinstance(name, str) else name),
]
"""How N+100 makes room in a context."""


class Flags(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    n1_enabled: bool = True
    n1_form: AsterForm = "auto"
    inbox_enabled: bool = True
    reflection_enabled: bool = True
    reflection_interval: int = Field(25, ge=1, le=1_000_000)
    archivist_enabled: bool = True
    archivist_threshold: float = Field(0.7, gt=0, le=1)
    archivist_strategy: Strategy = "summary"
    beliefs_enabled: bool = False
    recall_enabled: bool = True
    distilling: Distilling = "auto"
    sensorium_bandwidth: Bandwidth = "high"


CARRYING_FLAGS = (
    "n1_enabled",
    "inbox_enabled",
    "reflection_enabled",
    "archivist_enabled",
    "beliefs_enabled",
    "recall_enabled",
)
"""They carry words from one message to later ones, so with `message_buffer_autoclear` they default to off."""


class GitFlags(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    git_enabled: bool = True
    auto_commit: bool = True
    auto_push: bool = False
    remote_template: str | None = None
    """A remote's URL, in which `{agent_id}` is filled in."""
