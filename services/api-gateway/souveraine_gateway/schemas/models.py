"""Models, and the several places in which Letta's requests choose one."""

import json
import re
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, Field, model_validator

from souveraine.domain.json_schema import check_schema
from souveraine.errors import Invalid
from souveraine.settings.bifrost import MIN_WINDOW
from souveraine.settings.memfs import DEFAULT_EMBEDDING
from souveraine.store.agent.agents import ModelOptions
from souveraine.v1.bifrost_pb2 import Model
from souveraine_gateway.schemas.common import Body, Count, Json, Name
from souveraine_gateway.schemas.refusals import NO_TOOL_PARSER, Refused, refuse

Temperature = Annotated[float, Field(ge=0, le=2)]
Window = Annotated[Count, Field(ge=MIN_WINDOW)]
Budget = Annotated[int, Field(ge=0, lt=2**31)]
PLAIN_OPTIONS = {"temperature", "max_output_tokens", "parallel_tool_calls", "strict", "verbosity"}
Verbosity = Literal["low", "medium", "high"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
MAX_SCHEMA_CHARACTERS = 100_000
_OLDER_NAMES = {
    "enable_reasoner": "reasoning_enabled",
    "reasoning_effort": "reasoning_effort",
    "max_reasoning_tokens": "reasoning_budget",
    "response_format": "response_format",
    "strict": "strict",
    "verbosity": "verbosity",
    "frequency_penalty": "frequency_penalty",
}


_DEFAULT_DIMENSIONS = 384


class ResponseFormat(Body):
    type: Literal["text", "json_object", "json_schema"] | None = None
    json_schema: Json | None = None

    @model_validator(mode="after")
    def _normalise(self) -> "ResponseFormat":
        """Takes the schema bare, or under `schema` beside a name, as OpenAI has it."""
        self.type = self.type or ("text" if self.json_schema is None else "json_schema")
        if self.type != "json_schema":
            self.json_schema = None
            return self
        given = self.json_schema or {}
        schema, name = (given["schema"], given.get("name")) if "schema" in given else (given, None)
        if not schema or not isinstance(schema, dict):
            raise ValueError("json_schema must hold a JSON Schema")
        if len(json.dumps(schema)) > MAX_SCHEMA_CHARACTERS:
            raise ValueError(f"json_schema may have at most {MAX_SCHEMA_CHARACTERS:,} characters")
        try:
            check_schema(schema)
        except Invalid as error:
            raise ValueError(str(error)) from error
        self.json_schema = {
            "name": re.sub(r"[^a-zA-Z0-9_-]", "_", str(name or "answer"))[:64],
            "schema": schema,
        }
        return self


class Reasoning(Body):
    reasoning_effort: Effort | None = None


class Thinking(Body):
    type: Literal["enabled", "adaptive", "disabled"] | None = None
    budget_tokens: Budget | None = None
    clear_thinking: Annotated[Refused, refuse("reasoning is replayed as each model needs it")] = None


class ThinkingConfig(Body):
    thinking_budget: Annotated[int, Field(ge=-1, lt=2**31)] | None = None
    """Google's: 0 is off, and -1 leaves it to the model."""
    include_thoughts: Annotated[
        Refused, refuse("leave reasoning out of include_return_message_types", True)
    ] = None


class ModelSettings(Body):
    temperature: Temperature | None = None
    max_output_tokens: Count | None = None
    parallel_tool_calls: bool | None = None
    strict: bool | None = None
    verbosity: Verbosity | None = None
    tool_call_parser: Annotated[Refused, NO_TOOL_PARSER] = None
    reasoning: Reasoning | None = None
    reasoning_effort: Effort | None = None
    effort: Effort | None = None
    thinking: Thinking | None = None
    thinking_config: ThinkingConfig | None = None
    response_format: ResponseFormat | None = Field(
        None, validation_alias=AliasChoices("response_format", "response_schema")
    )

    def changes(self) -> dict[str, Any]:
        changes = self.model_dump(include=PLAIN_OPTIONS, exclude_unset=True)
        if "response_format" in self.model_fields_set:
            changes["response_format"] = stored_format(self.response_format)
        if not self.model_fields_set & {
            "reasoning",
            "reasoning_effort",
            "effort",
            "thinking",
            "thinking_config",
        }:
            return changes
        effort = self.effort or self.reasoning_effort or (self.reasoning and self.reasoning.reasoning_effort)
        enabled, budget = None, None
        if self.thinking:
            enabled = self.thinking.type != "disabled" if self.thinking.type else None
            budget = self.thinking.budget_tokens
        elif self.thinking_config and (budget := self.thinking_config.thinking_budget) is not None:
            enabled, budget = budget != 0, max(budget, 0)
        return changes | reasoning_options(enabled, effort or None, budget)


def reasoning_options(enabled: bool | None, effort: str | None, budget: int | None) -> dict[str, Any]:
    """The three change together, so that a new effort is not overruled by an old "off"."""
    if effort == "none":
        enabled, effort = False, None
    return {"reasoning_enabled": enabled, "reasoning_effort": effort, "reasoning_budget": budget or None}


def stored_format(given: ResponseFormat | None) -> Json | None:
    return given.model_dump(exclude_none=True) if given else None


class ModelFields(Body):
    model: Name | None = None
    model_settings: ModelSettings | None = None
    context_window_limit: Window | None = None

    def model_changes(self) -> dict[str, Any]:
        """The options that the request names. A null returns one to its default."""
        changes = self.model_settings.changes() if self.model_settings else {}
        names = {"model": "handle", "context_window_limit": "context_window"}
        return changes | {
            ours: getattr(self, theirs) for theirs, ours in names.items() if theirs in self.model_fields_set
        }


def model_settings_json(options: ModelOptions) -> Json:
    """In Anthropic's shape where OpenAI's cannot hold the reasoning settings."""
    shown = options.model_dump(include={*PLAIN_OPTIONS, "response_format"}, exclude_none=True)
    enabled, effort, budget = options.reasoning_enabled, options.reasoning_effort, options.reasoning_budget
    if not (enabled or budget or effort == "max" or (enabled is False and effort)):
        effort = "none" if enabled is False else effort
        return {"provider_type": "openai", **shown} | (
            {"reasoning": {"reasoning_effort": effort}} if effort else {}
        )
    thinking = {"type": "disabled" if enabled is False else "enabled"} | (
        {"budget_tokens": budget} if budget else {}
    )
    return {
        "provider_type": "anthropic",
        **shown,
        "thinking": thinking,
        "effort": "low" if effort == "minimal" else effort,
    }


def llm_config_json(model: Model, options: ModelOptions) -> Json:
    return {
        "model": model.name,
        "handle": model.handle,
        "model_endpoint_type": "openai",
        "provider_name": model.provider,
        "context_window": options.window_with(model),
        "temperature": options.temperature,
        "max_tokens": options.max_output_tokens,
        "parallel_tool_calls": options.parallel_tool_calls,
        **{
            theirs: value
            for theirs, ours in _OLDER_NAMES.items()
            if (value := getattr(options, ours)) not in (None, "max")
        },
        "effort": "max" if options.reasoning_effort == "max" else None,
    }


class ModelQuery(Body):
    provider_category: tuple[str, ...] = ()
    provider_name: str | None = None
    provider_type: str | None = None

    def admits(self, model: Json) -> bool:
        return (
            model["provider_category"] in (self.provider_category or [model["provider_category"]])
            and self.provider_name in (None, model["provider_name"])
            and self.provider_type in (None, model["provider_type"])
        )


def model_json(model: Model) -> Json:
    return llm_config_json(model, ModelOptions()) | {
        "name": model.name,
        "display_name": model.name,
        "model_type": "llm",
        "provider_category": "base",
        "provider_type": "openai",
        "max_context_window": model.context_window,
    }


def embedding_model_json(name: str) -> Json:
    return {
        "name": name,
        "display_name": name,
        "handle": name,
        "model_type": "embedding",
        "embedding_model": name,
        "embedding_dim": _DEFAULT_DIMENSIONS if name == DEFAULT_EMBEDDING else 0,
        "embedding_endpoint_type": "openai",
        "provider_name": "souveraine",
        "provider_type": "openai",
    }
