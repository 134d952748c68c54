"""The bodies that create and update an agent, and the queries that list agents and tags."""

import json
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, BaseModel, Field, field_validator, model_validator

from souveraine.domain.blocks import path_of
from souveraine.domain.times import parse_zone
from souveraine.errors import Invalid
from souveraine.settings.flags import Flags, GitFlags
from souveraine.settings.remotes import split_credentials
from souveraine.store.agent.agents import Agent, AgentFilter, AgentOrder, CompactionChoices, ModelOptions
from souveraine.v1.bifrost_pb2 import Model
from souveraine_gateway.schemas.blocks import NewBlock
from souveraine_gateway.schemas.common import (
    AscendingPaging,
    Body,
    Count,
    GivenName,
    Json,
    Name,
    OrderedPaging,
    Tags,
)
from souveraine_gateway.schemas.compaction import CompactionSettings
from souveraine_gateway.schemas.identities import Ids, LinkedQuery
from souveraine_gateway.schemas.inputs import MAX_MESSAGES, MessageInput
from souveraine_gateway.schemas.models import (
    PLAIN_OPTIONS,
    Budget,
    Effort,
    ModelFields,
    ResponseFormat,
    Temperature,
    Verbosity,
    Window,
    reasoning_options,
    stored_format,
)
from souveraine_gateway.schemas.refusals import NO_LOG_PROBABILITIES, NO_TOOL_PARSER, Refused, refuse
from souveraine_gateway.schemas.secrets import Secrets
from souveraine_gateway.schemas.tool_rules import ToolRules

AgentType = Literal[
    "letta_v1_agent",
    "memgpt_agent",
    "memgpt_v2_agent",
    "react_agent",
    "workflow_agent",
    "split_thread_agent",
    "sleeptime_agent",
    "voice_convo_agent",
    "voice_sleeptime_agent",
]
_SortKey = Literal["created_at", "updated_at", "last_run_completion"]
_AGENT_ID = r"^(agent-)?[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"
GROUPINGS = {"project_id", "template_id", "base_template_id"}
"""Ids that mean something only to the client, which can list agents by them."""
_KEPT_FOR_CLIENTS = {"metadata", "agent_type", "embedding", "hidden", *GROUPINGS}
_KEPT_BY_RUNS = refuse("only the agent's runs set it")
_NO_TEMPLATES = refuse("templates belong to Letta's cloud; export an agent and import the file")
SLEEPTIME_FLAGS = ("n1_enabled", "reflection_enabled")
"""The passes that do the work of Letta's sleep-time agent."""
MAX_DESCRIPTION_CHARACTERS = 16_384
MAX_METADATA_CHARACTERS = 65_536


def known_zone(name: str) -> str:
    try:
        return str(parse_zone(name))
    except Invalid as error:
        raise ValueError(str(error)) from None


Zone = Annotated[Name, AfterValidator(known_zone)]
Description = Annotated[str, Field(max_length=MAX_DESCRIPTION_CHARACTERS)]
MaxFilesOpen = Annotated[int, Field(ge=1, le=100)]
FileViewCharacters = Annotated[int, Field(ge=1, le=2_000_000)]


def _small_enough(metadata: Json) -> Json:
    if len(json.dumps(metadata, ensure_ascii=False)) > MAX_METADATA_CHARACTERS:
        raise ValueError(f"may have at most {MAX_METADATA_CHARACTERS:,} characters as JSON")
    return metadata


Metadata = Annotated[Json, AfterValidator(_small_enough)]


class LlmConfig(Body):
    """The older way to choose a model. An endpoint named here is never contacted."""

    handle: Name | None = None
    model: Name | None = None
    context_window: Count | None = None
    temperature: Temperature | None = None
    max_output_tokens: Count | None = Field(None, validation_alias="max_tokens")
    enable_reasoner: bool | None = None
    reasoning_effort: Effort | None = None
    effort: Effort | None = None
    max_reasoning_tokens: Budget | None = None
    response_format: ResponseFormat | None = None
    parallel_tool_calls: bool | None = None
    strict: bool | None = None
    verbosity: Verbosity | None = None
    frequency_penalty: Annotated[float, Field(ge=-2, le=2)] | None = None

    def drop_echoes(self, model: Model, options: ModelOptions) -> None:
        """Clients send back what they read. A window or a handle that was only reported is no choice."""
        if self.context_window == options.window_with(model):
            self.context_window = None
        if self.handle == model.handle:
            renamed = self.model not in (None, model.name, model.handle)
            self.handle, self.model = (f"{model.provider}/{self.model}" if renamed else None), None

    def changes(self) -> dict[str, Any]:
        changes = self.model_dump(include={*PLAIN_OPTIONS, "context_window", "frequency_penalty"})
        changes |= {
            "handle": self.handle or self.model,
            "response_format": stored_format(self.response_format),
        }
        changes = {name: value for name, value in changes.items() if value is not None}
        reasoning = (
            self.enable_reasoner,
            self.effort or self.reasoning_effort,
            self.max_reasoning_tokens or None,
        )
        return changes if reasoning == (None, None, None) else changes | reasoning_options(*reasoning)


class RequestedLlmConfig(LlmConfig):
    """In a request. An agent file may hold these fields, and its import only reports them."""

    context_window: Window | None = None
    return_logprobs: Annotated[Refused, NO_LOG_PROBABILITIES] = None
    return_token_ids: Annotated[Refused, NO_LOG_PROBABILITIES] = None
    top_logprobs: Annotated[Refused, NO_LOG_PROBABILITIES] = None
    tool_call_parser: Annotated[Refused, NO_TOOL_PARSER] = None


class MemoryFields(Body):
    git_enabled: bool | None = None
    auto_commit: bool | None = None
    auto_push: bool | None = None
    remote_template: Annotated[str, Field(max_length=2048, pattern=r"^[^\x00-\x1f]*$")] | None = None
    context_window: Window | None = None

    @field_validator("remote_template")
    @classmethod
    def _credentials_can_be_split(cls, template: str | None) -> str | None:
        split_credentials(template or "")
        return template

    def without_credentials(self) -> Json:
        url = self.remote_template and split_credentials(self.remote_template).url
        return self.model_dump(exclude_unset=True) | ({"remote_template": url} if url else {})


class AgentUpdate(ModelFields):
    name: GivenName | None = None
    description: Description | None = None
    system: str | None = None
    tags: Tags | None = None
    metadata: Metadata | None = None
    hidden: bool | None = None
    project_id: Name | None = None
    template_id: Name | None = None
    base_template_id: Name | None = None
    identity_ids: Ids | None = None
    embedding: Name | None = None
    timezone: Zone | None = None
    tool_ids: list[str] | None = None
    folder_ids: Annotated[list[str], Field(max_length=256)] | None = None
    source_ids: Annotated[list[str], Field(max_length=256)] | None = None
    """The older name of `folder_ids`."""
    max_files_open: MaxFilesOpen | None = None
    per_file_view_window_char_limit: FileViewCharacters | None = None
    block_ids: Annotated[list[str], Field(max_length=256)] | None = None
    secrets: Secrets | None = Field(
        None, repr=False, validation_alias=AliasChoices("secrets", "tool_exec_environment_variables")
    )
    tool_rules: ToolRules | None = None
    message_buffer_autoclear: bool | None = None
    llm_config: RequestedLlmConfig | None = None
    enable_sleeptime: bool | None = None
    max_tokens: Count | None = None
    parallel_tool_calls: bool | None = None
    reasoning: bool | None = None
    enable_reasoner: bool | None = None
    max_reasoning_tokens: Budget | None = None
    response_format: ResponseFormat | None = None
    compaction_settings: CompactionSettings | None = None
    memory: MemoryFields | None = None
    flags: Json | None = Field(None, alias="_souveraine")
    message_ids: Annotated[Refused, refuse("reset, compact or fork the conversation", None)] = None
    last_run_completion: Annotated[Refused, _KEPT_BY_RUNS] = None
    last_run_duration_ms: Annotated[Refused, _KEPT_BY_RUNS] = None
    last_stop_reason: Annotated[Refused, _KEPT_BY_RUNS] = None

    @model_validator(mode="before")
    @classmethod
    def _gather_dotted_flags(cls, body: Any) -> Any:
        """`"souveraine.n1_enabled": false` means `"_souveraine": {"n1_enabled": false}`."""
        if not isinstance(body, dict) or not isinstance(nested := body.get("_souveraine") or {}, dict):
            return body
        dotted = {key.removeprefix("souveraine."): body[key] for key in body if key.startswith("souveraine.")}
        return body | {"_souveraine": dotted | nested}

    def applied_to(self, agent: Agent) -> Agent:
        config = agent.config.model_copy(deep=True)
        config.model = config.model.model_copy(update=self._older_model_changes() | self.model_changes())
        config.switches = _overridden(config.switches, self._sleeptime_flags() | (self.flags or {}), Flags)
        if self.memory:
            config.git = _overridden(config.git, self.memory.without_credentials(), GitFlags)
        if "system" in self.model_fields_set:
            config.instructions = self.system
        if asked := self.compaction_settings:
            config.compaction = asked.applied_to(config.compaction)
            if "sliding_window_percentage" in asked.model_fields_set:
                config.evict_share = asked.sliding_window_percentage
        elif "compaction_settings" in self.model_fields_set:
            config.compaction, config.evict_share = CompactionChoices(), None
        if self.tool_rules is not None:
            config.tool_rules = self.tool_rules
        if self.message_buffer_autoclear is not None:
            config.autoclear = self.message_buffer_autoclear
        config.max_files_open = self.max_files_open or config.max_files_open
        config.file_view_characters = self.per_file_view_window_char_limit or config.file_view_characters
        config.timezone = self.timezone or config.timezone
        config.client_data |= self.model_dump(include=_KEPT_FOR_CLIENTS, exclude_unset=True)
        description = self.description if "description" in self.model_fields_set else agent.description
        return replace(agent, name=self.name or agent.name, description=description, config=config)

    def _sleeptime_flags(self) -> Json:
        return {} if self.enable_sleeptime is None else dict.fromkeys(SLEEPTIME_FLAGS, self.enable_sleeptime)

    def _older_model_changes(self) -> dict[str, Any]:
        changes = (self.llm_config or LlmConfig()).changes()
        window = changes.get("context_window") or (self.memory and self.memory.context_window)
        given = {
            "context_window": window,
            "max_output_tokens": self.max_tokens,
            "parallel_tool_calls": self.parallel_tool_calls,
        }
        changes |= {name: value for name, value in given.items() if value is not None}
        if "response_format" in self.model_fields_set:
            changes["response_format"] = stored_format(self.response_format)
        enabled = self.enable_reasoner if self.reasoning is None else self.reasoning
        if enabled is not None or self.max_reasoning_tokens:
            budget = self.max_reasoning_tokens or changes.get("reasoning_budget")
            changes |= reasoning_options(enabled, changes.get("reasoning_effort"), budget)
        return changes


class NewAgent(AgentUpdate):
    id: str | None = Field(None, pattern=_AGENT_ID, validation_alias=AliasChoices("id", "uuid"))
    agent_type: AgentType | None = None
    memory_blocks: Annotated[list[NewBlock], Field(max_length=256)] | None = None
    tools: list[str] | None = None
    """By name."""
    include_base_tools: bool | None = True
    include_multi_agent_tools: bool | None = False
    initial_message_sequence: Annotated[list[MessageInput], Field(max_length=MAX_MESSAGES)] | None = None
    from_template: Annotated[Refused, _NO_TEMPLATES] = None
    template: Annotated[Refused, _NO_TEMPLATES] = None
    memory_variables: Annotated[Refused, refuse("only templates have variables; fill in memory_blocks")] = (
        None
    )
    project: Annotated[Refused, refuse("send project_id")] = None
    include_default_source: Annotated[Refused, refuse("make a folder and send folder_ids")] = None

    def with_type_applied(self) -> "NewAgent":
        """With what its `agent_type` means in Letta. An imported agent states all that for itself."""
        if self.agent_type in (
            "split_thread_agent",
            "sleeptime_agent",
            "voice_convo_agent",
            "voice_sleeptime_agent",
        ):
            raise Invalid(f"agent_type {self.agent_type} is not supported: there are no groups of agents")
        implied = {
            "react_agent": {"include_base_tools": False},
            "workflow_agent": {"include_base_tools": False, "message_buffer_autoclear": True},
        }
        return self.model_copy(update=implied.get(self.agent_type or ""))

    def _sleeptime_flags(self) -> Json:
        # Letta Code 0.15 to 0.19 sends false for every agent, though its user chose nothing.
        unchosen = not self.enable_sleeptime and "origin:letta-code" in (self.tags or ())
        return {} if unchosen else super()._sleeptime_flags()

    @field_validator("id")
    @classmethod
    def _with_prefix(cls, given: str | None) -> str | None:
        return given and f"agent-{given.removeprefix('agent-').lower()}"

    @field_validator("memory_blocks")
    @classmethod
    def _labels_differ(cls, blocks: list[NewBlock] | None) -> list[NewBlock] | None:
        if blocks and len({path_of(block.label) for block in blocks}) < len(blocks):
            raise ValueError("two blocks have the same label")
        return blocks


def _overridden(current: Json, changes: Json, flags: type[BaseModel]) -> Json:
    """A null returns a flag to the server's setting."""
    merged = {k: v for k, v in (current | changes).items() if k in flags.model_fields and v is not None}
    return flags.model_validate(merged).model_dump(exclude_unset=True)


class AgentQuery(LinkedQuery, AscendingPaging):
    name: str | None = None
    query_text: str | None = None
    tags: tuple[str, ...] = ()
    match_all_tags: bool = False
    last_stop_reason: str | None = None
    project_id: str | None = None
    template_id: str | None = None
    base_template_id: str | None = None
    created_by_id: str | None = None
    show_hidden_agents: bool = False
    order_by: _SortKey | None = None
    sort_by: _SortKey | None = None
    slim: bool = False
    """Leaves the blocks out."""

    def wanted(self) -> AgentFilter:
        return AgentFilter(
            self.name,
            self.query_text,
            self.tags,
            self.match_all_tags,
            self.last_stop_reason,
            identities=self.identities(),
            client_data=self.model_dump(include=GROUPINGS, exclude_none=True),
            created_by=self.created_by_id,
            with_hidden=self.show_hidden_agents,
        )

    def sort_key(self) -> AgentOrder:
        key = self.order_by or self.sort_by or "created_at"
        return "last_run_at" if key == "last_run_completion" else key


class TagQuery(OrderedPaging):
    name: str = ""
    query_text: str = ""
