"""The commands of Letta's App Server protocol, and what a client chooses for its turns."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from souveraine.domain.skills import Tier
from souveraine.errors import Invalid, describe_problems
from souveraine.store.agent.agents import ModelOptions
from souveraine.store.conversation.runs import ALL_TOOLS, ClientTool, RunRequest
from souveraine_gateway.schemas.agents import AgentQuery, AgentUpdate, NewAgent
from souveraine_gateway.schemas.common import Body, Json, Name
from souveraine_gateway.schemas.conversations import (
    ConversationQuery,
    ConversationUpdate,
    ForkBody,
    NewConversation,
)
from souveraine_gateway.schemas.history import ConversationHistoryQuery
from souveraine_gateway.schemas.inputs import (
    MAX_MESSAGES,
    ClientToolInput,
    MessageInput,
    PartInput,
    StreamOptions,
)
from souveraine_gateway.schemas.models import Effort, ResponseFormat, stored_format
from souveraine_gateway.schemas.refusals import Refused, refuse

Mode = Literal["strict", "standard", "acceptEdits", "unrestricted"]
Folder = Annotated[str, Field(max_length=4096)]
Names = Annotated[list[Name], Field(max_length=1024)]
MAX_CLIENT_TOOLS = 512

_RUNS_CODE = ["bash", "run_code"]
_EDITS = ["write_file", "edit_file"]
_ASKS_FOR: dict[Mode, list[str]] = {
    "strict": [ALL_TOOLS],
    "standard": [*_RUNS_CODE, *_EDITS],
    "acceptEdits": _RUNS_CODE,
    "unrestricted": [],
}
_WORKSPACE_TOOLS = {
    "Bash": "bash",
    "Read": "read_file",
    "Write": "write_file",
    "Edit": "edit_file",
    "Glob": "glob",
    "Grep": "grep",
}
"""By their names in Letta Code."""
_TIERS: dict[str, Tier] = {"bundled": "bundled", "global": "user", "agent": "agent", "project": "project"}


def is_default_model(handle: str | None) -> bool:
    """Whether it is what Letta's clients send when nobody has chosen a model."""
    return handle in ("local/default", "letta/auto", "letta/auto-chat", "letta/auto-fast", "auto")


def checked_toolset(name: Any) -> Any:
    if name not in ("auto", "default", "none"):
        raise Invalid("only the toolsets auto, default and none are supported: an agent has its own tools")
    return name


ToolsetName = Annotated[str, BeforeValidator(checked_toolset)]


class Toolset(Body):
    base: ToolsetName = "auto"
    include: Names = Field(default_factory=list)


class ToolPolicy(Body):
    toolset: Toolset = Toolset()
    allowlist: Names | None = None


class ToolGroup(Body):
    tools: list[ClientToolInput]


def client_tools(groups: list[ToolGroup]) -> list[ClientTool]:
    tools = [ClientTool(**tool.model_dump(exclude_none=True)) for group in groups for tool in group.tools]
    if len(tools) > MAX_CLIENT_TOOLS:
        raise Invalid(f"external_tools: a client may have {MAX_CLIENT_TOOLS} tools")
    if len({tool.name for tool in tools}) < len(tools):
        raise Invalid("external_tools: two tools have the same name")
    return tools


@dataclass
class Choices:
    """What one socket has chosen for its turns in one conversation."""

    mode: Mode = "standard"
    cwd: str | None = None
    tools: list[ClientTool] = field(default_factory=list)
    policy: ToolPolicy = field(default_factory=ToolPolicy)
    skill_sources: list[str] | None = None

    def use_toolset(self, name: str) -> None:
        self.policy = ToolPolicy(toolset=Toolset(base=name), allowlist=self.policy.allowlist)

    def run_request(self, socket_id: str, response_format: Json | None = None) -> RunRequest:
        toolset, allowlist = self.policy.toolset, self.policy.allowlist
        included = {_WORKSPACE_TOOLS.get(name, name) for name in toolset.include}
        withheld = [name for name in _WORKSPACE_TOOLS.values() if name not in included]
        tools = [tool for tool in self.tools if allowlist is None or tool.name in allowlist]
        asks_for_own = [] if self.mode == "unrestricted" else [tool.name for tool in tools]
        return RunRequest(
            options=ModelOptions(response_format=response_format),
            client_instructions=f"The user's app works in its own folder {self.cwd}." if self.cwd else "",
            client_tools=tools,
            asks_for=[*_ASKS_FOR[self.mode], *asks_for_own],
            only_tools=allowlist and [*allowlist, *filter(None, map(_WORKSPACE_TOOLS.get, allowlist))],
            withheld_tools=withheld if toolset.base == "none" else [],
            skill_tiers=None if self.skill_sources is None else [_TIERS[one] for one in self.skill_sources],
            client_data=StreamOptions(stream_tokens=True).model_dump(mode="json") | {"socket": socket_id},
        )


class Command(Body):
    """A command without fields of its own."""

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, fields: Any) -> Any:
        return {k: v for k, v in fields.items() if v is not None} if isinstance(fields, dict) else fields


class RuntimeName(Body):
    agent_id: Name | None = None
    conversation_id: Name


class RuntimeCommand(Command):
    runtime: RuntimeName


class AgentCreation(Command):
    body: NewAgent

    def agent(self) -> NewAgent:
        body = self.body.model_copy(deep=True)
        if is_default_model(body.model):
            body.model = None
        if body.compaction_settings and is_default_model(body.compaction_settings.model):
            body.compaction_settings.model = None
        if "origin:letta-code" in (body.tags or ()):
            # The SDK turns them off because Letta's App Server brings memory tools of its own.
            body.include_base_tools = True
        return body.with_type_applied()


class StartedConversation(NewConversation):
    system: str | None = None
    name: str | None = None
    parent_agent_id: Annotated[Refused, refuse("give the agent the tool `delegate`")] = None
    is_subagent: Annotated[Refused, refuse("give the agent the tool `delegate`")] = None


class ConversationCreation(Command):
    body: StartedConversation = StartedConversation()


class RuntimeStart(Command):
    agent_id: Name | None = None
    create_agent: AgentCreation | None = None
    conversation_id: Name | None = None
    create_conversation: ConversationCreation | None = None
    mode: Mode = "standard"
    cwd: Folder | None = None
    external_tools: list[ToolGroup] = Field(default_factory=list)
    tool_policy: ToolPolicy = ToolPolicy()
    skill_sources: list[Literal["bundled", "global", "agent", "project"]] | None = None
    recover_approvals: bool = True
    stateless: Annotated[Refused, refuse("every turn of an agent has its memory; use query()")] = None
    execution_settings: Annotated[Refused, refuse("the constitution decides what tools may do")] = None
    workspace_sandbox: Annotated[Refused, refuse("each agent has a sandbox of its own")] = None
    bundled_skills: Annotated[Refused, refuse("choose whole tiers with skill_sources", None)] = None
    conversation_source_tags: Annotated[Refused, refuse("conversations have no tags")] = None
    teleport_id: Annotated[Refused, refuse("any gateway serves any conversation")] = None

    @model_validator(mode="after")
    def _names_one_of_each(self) -> "RuntimeStart":
        if self.create_agent and (self.agent_id or self.conversation_id not in (None, "default")):
            raise Invalid("create_agent goes with neither an agent_id nor a conversation's id")
        if self.conversation_id and self.create_conversation:
            raise Invalid("give either conversation_id or create_conversation")
        has_agent = self.agent_id or self.create_agent
        if not (has_agent or self.conversation_id or self.create_conversation):
            raise Invalid("give an agent or a conversation")
        if has_agent and self.create_conversation and self.create_conversation.body.system is not None:
            raise Invalid("only a conversation without an agent has a `system` of its own")
        return self

    def choices(self) -> Choices:
        sources = None if self.skill_sources is None else [*map(str, self.skill_sources)]
        return Choices(self.mode, self.cwd, client_tools(self.external_tools), self.tool_policy, sources)


class SentMessage(MessageInput):
    client_message_id: Name | None = None


class NewMessages(Body):
    kind: Literal["create_message"]
    messages: Annotated[list[SentMessage], Field(min_length=1, max_length=MAX_MESSAGES)]
    response_format: ResponseFormat | None = None
    client_tool_allowlist: Names | None = None
    client_toolset: Toolset | None = None

    def policy(self, usual: ToolPolicy) -> ToolPolicy:
        allowlist = usual.allowlist if self.client_tool_allowlist is None else self.client_tool_allowlist
        return ToolPolicy(toolset=self.client_toolset or usual.toolset, allowlist=allowlist)

    def stored_format(self) -> Json | None:
        return stored_format(self.response_format)


class Decision(Body):
    behavior: Literal["allow", "deny"]
    message: str | None = None
    updated_input: Json | None = None
    selected_permission_suggestion_ids: Annotated[Refused, refuse("none are suggested")] = None


class ApprovalResponse(Body):
    kind: Literal["approval_response"]
    request_id: Name
    decision: Decision | None = None
    error: str | None = None

    @model_validator(mode="after")
    def _answers(self) -> "ApprovalResponse":
        if self.decision is None and self.error is None:
            raise ValueError("give a decision or an error")
        return self


class Input(RuntimeCommand):
    request_id: Any = None
    payload: Annotated[NewMessages | ApprovalResponse, Field(discriminator="kind")]


class ResultPart(Command):
    type: Literal["text", "image"]
    text: str = ""
    data: str | None = None
    media_type: str | None = Field(None, alias="mimeType")

    def part(self) -> PartInput:
        source = {"data": self.data, "media_type": self.media_type} if self.type == "image" else None
        return PartInput.model_validate({"type": self.type, "text": self.text, "source": source})


class ToolResult(Command):
    content: list[ResultPart]
    is_error: bool = False


class ToolResponse(Command):
    request_id: Name
    result: Any = None
    error: str | None = None

    def answer(self) -> Json:
        """A result that cannot be used fails its call, since the client will send no other."""
        if self.result is None:
            return {"tool_return": self.error or "The client sent no result.", "status": "error"}
        try:
            result = ToolResult.model_validate(self.result)
            parts = [one.part().model_dump(exclude_none=True) for one in result.content]
        except ValidationError as error:
            problem = describe_problems(error.errors())
            return {"tool_return": f"The client's result cannot be used: {problem}", "status": "error"}
        return {"tool_return": parts or "", "status": "error" if result.is_error else "success"}


class ToolsUpdate(Body):
    runtimes: list[RuntimeName]
    external_tools: list[ToolGroup]
    tool_policy: ToolPolicy | None = None


class ToolsUpdates(Command):
    updates: list[ToolsUpdate]


class Sync(RuntimeCommand):
    recover_approvals: bool = True


class Abort(RuntimeCommand):
    run_id: Name | None = None


class QueueRemoval(RuntimeCommand):
    item_id: Name


class DeviceState(Body):
    mode: Mode | None = None
    cwd: Folder | None = None


class DeviceChange(RuntimeCommand):
    payload: DeviceState


class ToolsetChange(RuntimeCommand):
    toolset_preference: ToolsetName


class ChosenModel(Body):
    model_id: Name | None = None
    model_handle: Name | None = None
    reasoning_effort: Effort | None = None


class ModelChange(RuntimeCommand):
    payload: ChosenModel


class ReflectionSettings(Body):
    trigger: Annotated[str, refuse("reflection is `off`, or follows a `step-count`", "off", "step-count")]
    step_count: int | None = None
    merge_instructions: Annotated[Refused, refuse("a reflection is not merged")] = None


class ReflectionChange(RuntimeCommand):
    settings: ReflectionSettings


class SlashCommand(RuntimeCommand):
    command_id: Name
    args: str = ""


class AgentCommand(Command):
    agent_id: Name


class AgentList(Command):
    query: AgentQuery = AgentQuery()


class AgentChange(AgentCommand):
    body: AgentUpdate


class ConversationCommand(Command):
    conversation_id: Name


class ConversationList(Command):
    query: ConversationQuery = ConversationQuery()


class ConversationCreate(Command):
    body: NewConversation


class ConversationChange(ConversationCommand):
    body: ConversationUpdate


class ConversationFork(ConversationCommand):
    body: ForkBody = ForkBody()


class MessageList(ConversationCommand):
    query: ConversationHistoryQuery = ConversationHistoryQuery()


class MemoryList(AgentCommand):
    include_references: Annotated[Refused, refuse("links between files are not traced")] = None


class FileCommand(AgentCommand):
    path: str
    encoding: Annotated[str | None, refuse("memory files are text", "utf8")] = None
    commit_message: Annotated[str, Field(max_length=1000)] | None = None


class FileWrite(FileCommand):
    content: str


class FileHistory(AgentCommand):
    file_path: str = ""
    limit: Annotated[int, Field(ge=1)] = 50


class FileAtCommit(AgentCommand):
    file_path: str
    ref: Name
