"""The shape of Letta's agent file (`.af`). Only the fields named here are ever read."""

import json
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field, SkipValidation, field_validator, model_validator
from pydantic import Json as JsonText

from souveraine.domain.text import parse_json
from souveraine.errors import Invalid
from souveraine.runtime.local_zone import stored_zone
from souveraine.v1.memfs_pb2 import File
from souveraine_gateway.schemas.agent_file_extras import Extras
from souveraine_gateway.schemas.agents import AgentType, LlmConfig, Zone
from souveraine_gateway.schemas.blocks import BlockText
from souveraine_gateway.schemas.common import Body, Json, Moment, Name, Tags
from souveraine_gateway.schemas.compaction import CompactionSettings
from souveraine_gateway.schemas.models import ModelSettings, ResponseFormat
from souveraine_gateway.schemas.secrets import Secrets
from souveraine_gateway.schemas.tool_rules import SavedToolRules

MAX_FILE_BYTES = 128 * 2**20
EXPORTER = "souveraine"
"""In `metadata.exported_by`. The texts in such a file are not wrapped in Letta's JSON envelopes."""


class Entry(Body):
    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, entry: Any) -> Any:
        return {k: v for k, v in entry.items() if v is not None} if isinstance(entry, dict) else entry


class FilePart(Entry):
    type: str = "text"
    text: str = ""
    reasoning: str = ""
    source: Json = Field(default_factory=dict)


Parts = Annotated[list[FilePart], BeforeValidator(lambda v: [{"text": v}] if isinstance(v, str) else v)]


class FileFunction(Entry):
    name: str
    arguments: str = "{}"


class FileCall(Entry):
    id: str
    function: FileFunction


class FileReturn(Entry):
    tool_call_id: str = ""
    status: str = "success"
    func_response: Parts = Field(default_factory=list)


class FileMessage(Entry):
    id: str
    role: Literal["system", "user", "assistant", "tool", "function", "approval", "summary"]
    content: Parts = Field(default_factory=list)
    name: str = ""
    sender_id: str = ""
    model: str = ""
    created_at: Moment | None = None
    tool_calls: list[FileCall] = Field(default_factory=list)
    tool_call_id: str = ""
    tool_returns: list[FileReturn] = Field(default_factory=list)


class InlineBlock(Entry, BlockText):
    label: Annotated[str, Field(max_length=1024)] = ""
    stored_label: Annotated[str, Field(max_length=1024)] = ""
    """Our addition: the label that names its file, where `label` cannot. An import fills it in for all."""
    fields: Json = Field(default_factory=dict)
    """Our addition: the rest of its frontmatter."""

    def file(self) -> File:
        file = super().file()
        if self.fields:
            metadata = {"metadata": self.metadata} if self.metadata else {}
            file.frontmatter.other = json.dumps(self.fields | metadata)
        return file


class FileBlock(InlineBlock):
    id: str
    shared_id: str | None = None
    """Our addition: the id that a shared block had on its server, so that separate imports share it again."""


class ToolSchema(Entry):
    description: str = ""
    parameters: Json = Field(default_factory=lambda: {"type": "object", "properties": {}})


class ToolDefinition(Entry):
    source_code: str | None = None
    source_type: str | None = None
    args_json_schema: Json | None = None
    pip_requirements: list[Any] | None = None
    npm_requirements: list[Any] | None = None
    return_char_limit: int | None = None
    enable_parallel_execution: bool | None = None
    tags: list[str] | None = None


class FileTool(ToolDefinition):
    id: str
    name: Name
    description: str = ""
    json_schema: ToolSchema = Field(default_factory=ToolSchema)
    default_requires_approval: bool = False

    def definition(self) -> Json:
        given = self.model_dump(include=set(ToolDefinition.model_fields), exclude_none=True)
        return {"source_code": None, "source_type": None} | given


class FileLlmConfig(Entry, LlmConfig):
    return_logprobs: Any = None
    return_token_ids: Any = None
    tool_call_parser: Any = None


class AgentSettings(Entry):
    """What means the same in a file as in the body that creates an agent."""

    name: Name | None = None
    description: str | None = None
    system: str | None = None
    agent_type: AgentType | None = None
    metadata: Json | None = None
    hidden: bool | None = None
    project_id: Name | None = None
    template_id: Name | None = None
    base_template_id: Name | None = None
    embedding: Name | None = None
    timezone: Zone | None = None
    message_buffer_autoclear: bool | None = None
    compaction_settings: CompactionSettings | None = None
    flags: Json | None = Field(None, alias="_souveraine")

    @field_validator("timezone", mode="before")
    @classmethod
    def _as_stored(cls, zone: Any) -> Any:
        return stored_zone(zone) if isinstance(zone, str) else zone


class FileAgent(AgentSettings):
    id: str = ""
    tags: Tags = Field(default_factory=list)
    model: Name | None = None
    llm_config: FileLlmConfig = Field(default_factory=FileLlmConfig)
    block_ids: Annotated[list[str], Field(max_length=1000)] = Field(default_factory=list)
    memory_blocks: Annotated[list[InlineBlock], Field(max_length=1000)] = Field(default_factory=list)
    tool_ids: Annotated[list[str], Field(max_length=1000)] = Field(default_factory=list)
    tool_rules: SavedToolRules = Field(default_factory=list)
    response_format: ResponseFormat | None = None
    messages: list[SkipValidation[FileMessage]] = Field(default_factory=list)
    """Read them through `each_validated`."""
    in_context_message_ids: list[str] | None = None
    extras: Extras = Field(default_factory=Extras, alias="souveraine")

    secrets: Any = None
    tool_exec_environment_variables: Any = None
    sources: Any = None
    source_ids: Any = None
    folder_ids: Any = None
    identity_ids: Any = None
    from_template: Any = None
    memory_variables: Any = None
    managed_group: Any = None
    enable_sleeptime: Any = None

    refused_settings: str = ""
    """Why `compaction_settings.model_settings` was left out."""

    @model_validator(mode="before")
    @classmethod
    def _without_refused_settings(cls, entry: Any) -> Any:
        compaction = entry.get("compaction_settings") if isinstance(entry, dict) else None
        if not isinstance(compaction, dict) or not compaction.get("model_settings"):
            return entry
        try:
            ModelSettings.model_validate(compaction["model_settings"])
        except Invalid as error:
            plain = compaction | {"model_settings": None}
            return entry | {"compaction_settings": plain, "refused_settings": str(error)}
        return entry

    def secret_names(self) -> set[str]:
        """Of those that it had where it came from. Their values are never taken from a file."""
        named = (self.secrets, self.tool_exec_environment_variables)
        return {name for each in named if isinstance(each, dict) for name in each}

    def not_carried(self) -> list[str]:
        features = {
            "secrets and tool variables": self.secrets or self.tool_exec_environment_variables,
            "folders and their files": self.sources or self.source_ids or self.folder_ids,
            "identities": self.identity_ids,
            "log probabilities": self.llm_config.return_logprobs or self.llm_config.return_token_ids,
            f"compaction_settings.model_settings ({self.refused_settings})": self.refused_settings,
            "tool_call_parser": self.llm_config.tool_call_parser,
            "its template and variables": self.from_template or self.memory_variables,
            "its group or sleep-time schedule": self.managed_group or self.enable_sleeptime,
        }
        return [feature for feature, used in features.items() if used]


class AgentFile(Entry):
    agents: Annotated[list[FileAgent], Field(max_length=200)]
    blocks: Annotated[list[FileBlock], Field(max_length=5000)] = Field(default_factory=list)
    tools: Annotated[list[FileTool], Field(max_length=5000)] = Field(default_factory=list)
    metadata: Json = Field(default_factory=dict)
    groups: list[Any] = Field(default_factory=list)
    files: list[Any] = Field(default_factory=list)
    sources: list[Any] = Field(default_factory=list)
    mcp_servers: list[Any] = Field(default_factory=list)
    skills: list[Any] = Field(default_factory=list)

    @field_validator("blocks", "tools")
    @classmethod
    def _ids_differ(cls, entries: list[FileBlock | FileTool]) -> list[FileBlock | FileTool]:
        if len({entry.id for entry in entries}) < len(entries):
            raise ValueError("two of them have the same id")
        return entries

    def not_carried(self) -> list[str]:
        kinds = ("groups", "files", "sources", "mcp_servers", "skills")
        return [f"{kind} ({len(getattr(self, kind))})" for kind in kinds if getattr(self, kind)]


def read_agent_file(content: bytes) -> AgentFile:
    try:
        document = parse_json(content)
        # Letta's web app saves some files encoded twice.
        document = parse_json(document) if isinstance(document, str) else document
    except Invalid as error:
        raise Invalid(f"the agent file is cut short or damaged: {error}") from error
    if isinstance(document, dict) and "core_memory" in document:
        raise Invalid(
            "the agent file has Letta's legacy format; export it again with use_legacy_format=false"
        )
    if not isinstance(document, dict) or not document.get("agents"):
        raise Invalid("the agent file holds no `agents`")
    return AgentFile.model_validate(document)


class ImportFields(Body):
    name: Name | None = None
    override_name: Name | None = None
    append_copy_suffix: bool = False
    model: Name | None = None
    override_model_handle: Name | None = None
    override_existing_tools: bool = False
    strip_messages: bool = False
    project_id: Name | None = None
    secrets: JsonText[Secrets] | None = Field(
        None, repr=False, validation_alias=AliasChoices("secrets", "env_vars_json")
    )

    def apply_to(self, file: AgentFile) -> None:
        for agent in file.agents:
            agent.name = f"{agent.name}_copy" if agent.name and self.append_copy_suffix else agent.name
            agent.messages = [] if self.strip_messages else agent.messages
            agent.project_id = self.project_id or agent.project_id
        first = file.agents[0]
        first.name = self.name or self.override_name or first.name
