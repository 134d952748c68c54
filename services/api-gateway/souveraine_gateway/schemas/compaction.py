"""Letta's `compaction_settings`, on an agent and in a request to compact."""

from typing import Annotated

from pydantic import Field

from souveraine.errors import Invalid
from souveraine.store.agent.agents import AgentConfig, CompactionChoices, CompactionMode, ModelOptions
from souveraine_gateway.schemas.common import Body, Count, Json, Name
from souveraine_gateway.schemas.models import ModelSettings, model_settings_json

MAX_PROMPT_CHARACTERS = 20_000
_SERVERS_CHOICE = "letta/auto"


class CompactionSettings(Body):
    mode: CompactionMode | None = None
    model: Name | None = None
    model_settings: ModelSettings | None = None
    prompt: Annotated[str, Field(max_length=MAX_PROMPT_CHARACTERS)] | None = None
    prompt_acknowledgement: bool | None = None
    clip_chars: Count | None = None
    sliding_window_percentage: Annotated[float, Field(gt=0, le=1)] | None = None

    @property
    def handle(self) -> str | None:
        return None if self.model == _SERVERS_CHOICE else self.model

    def applied_to(self, current: CompactionChoices) -> CompactionChoices:
        """A field that is left out stays, and a null returns it to its default."""
        if self.prompt_acknowledgement:
            raise Invalid(
                "compaction_settings.prompt_acknowledgement: a summary is asked for as JSON and checked, "
                "so there is no acknowledgement to add; leave it out"
            )
        options = current.model
        if "model_settings" in self.model_fields_set and self.model_settings is None:
            options = ModelOptions(handle=options.handle)
        changes = self.model_settings.changes() if self.model_settings else {}
        options = options.model_copy(
            update=changes | ({"handle": self.handle} if "model" in self.model_fields_set else {})
        )
        if options.wants_json:
            raise Invalid("compaction_settings.model_settings.response_format: a summary has its own format")
        given = self.model_dump(include={"mode", "prompt", "clip_chars"}, exclude_unset=True)
        return current.model_copy(update=given | {"model": options})


def compaction_settings_json(config: AgentConfig) -> Json | None:
    choices, settings = config.compaction, model_settings_json(config.compaction.model)
    shown = choices.model_dump(exclude={"model"}) | {
        "model": choices.model.handle,
        "model_settings": settings if len(settings) > 1 else None,
        "sliding_window_percentage": config.evict_share,
    }
    return {name: value for name, value in shown.items() if value is not None} or None
