"""Models, and the several places in which Letta's requests choose one."""

from typing import Annotated, Any

from pydantic import Field

from souveraine.store.agents import ModelOptions
from souveraine.v1.bifrost_pb2 import Model
from souveraine_gateway.wire.common import Body, Count, Json, Name

Temperature = Annotated[float, Field(ge=0, le=2)]


class ModelSettings(Body):
    temperature: Temperature | None = None
    max_output_tokens: Count | None = None
    parallel_tool_calls: bool | None = None


class ModelFields(Body):
    model: Name | None = None
    model_settings: ModelSettings | None = None
    context_window_limit: Count | None = None

    def model_changes(self) -> dict[str, Any]:
        """The options that the request names. A null returns one to its default."""
        changes = self.model_settings.model_dump(exclude_unset=True) if self.model_settings else {}
        names = {"model": "handle", "context_window_limit": "context_window"}
        return changes | {
            ours: getattr(self, theirs) for theirs, ours in names.items() if theirs in self.model_fields_set
        }


def model_settings_json(options: ModelOptions) -> Json:
    return {
        "provider_type": "openai",
        **options.model_dump(include=set(ModelSettings.model_fields), exclude_none=True),
    }


def llm_config_json(model: Model, options: ModelOptions) -> Json:
    return {
        "model": model.name,
        "handle": model.handle,
        "model_endpoint_type": "openai",
        "provider_name": model.provider,
        "context_window": options.context_window or model.context_window,
        "temperature": options.temperature,
        "max_tokens": options.max_output_tokens,
        "parallel_tool_calls": options.parallel_tool_calls,
    }


def model_json(model: Model) -> Json:
    return llm_config_json(model, ModelOptions()) | {
        "name": model.name,
        "display_name": model.name,
        "model_type": "llm",
        "provider_type": "openai",
        "max_context_window": model.context_window,
    }
