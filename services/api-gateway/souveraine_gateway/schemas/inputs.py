"""The bodies that send messages and approvals into a conversation, and the options of its stream."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from souveraine.domain.images import NOT_AN_IMAGE, data_url, decoded
from souveraine.domain.messages import new_message
from souveraine.errors import Invalid
from souveraine.settings.flags import Bandwidth
from souveraine.store.agent.agents import ModelOptions
from souveraine.store.conversation.runs import ClientSkill, ClientTool, RunRequest
from souveraine.v1.messages_pb2 import (
    ROLE_APPROVAL,
    ROLE_ASSISTANT,
    ROLE_SYSTEM,
    ROLE_USER,
    Approval,
    ClientResult,
    Decision,
    Message,
    Part,
)
from souveraine_gateway.schemas.attachments import MISPLACED, InlineFile
from souveraine_gateway.schemas.common import Body, Json, Name
from souveraine_gateway.schemas.refusals import NO_LOG_PROBABILITIES, Refused, refuse

MAX_MESSAGES = 1000
ROLES = {"user": ROLE_USER, "assistant": ROLE_ASSISTANT, "system": ROLE_SYSTEM}
_MODELS_PARTS = (
    "tool_call",
    "tool_return",
    "reasoning",
    "redacted_reasoning",
    "omitted_reasoning",
    "summarized_reasoning",
)
_NO_GROUPS = refuse("there are no groups of agents")

ImageDetail = Literal["low", "high", "auto"]


def stored_detail(detail: ImageDetail | None) -> str:
    return "" if detail == "auto" else detail or ""


class ImageSource(Body):
    url: Annotated[str, Field(pattern=r"^(https?://|data:image/)")] | None = None
    data: str | None = None
    media_type: Annotated[str, Field(pattern=r"^image/[\w.+-]+$")] | None = None
    detail: ImageDetail | None = None
    file_id: str | None = None


class PartInput(Body):
    type: Literal["text", "image", "file"] = "text"
    text: str | None = None
    source: ImageSource | None = None
    file: InlineFile | None = None

    @field_validator("type", mode="before")
    @classmethod
    def _is_not_the_models(cls, kind: Any) -> Any:
        if kind in _MODELS_PARTS:
            raise Invalid(f"content of the type {kind} is not supported: only a model's own replies have it")
        return kind

    @model_validator(mode="after")
    def _has_content(self) -> "PartInput":
        if self.source and self.source.file_id and not self.source.data:
            raise Invalid("an image's file_id is not supported without its `data`")
        if self.type == "text" and self.text is None:
            raise ValueError("a text part needs `text`")
        if self.type == "image" and not (self.source and (self.source.url or self.source.data)):
            raise ValueError("an image part needs `source.url` or `source.data`")
        if (self.type == "file") != bool(self.file):
            raise ValueError("a part of the type `file` needs `file`, and no other has it")
        return self

    def part(self) -> Part:
        if self.file:
            raise Invalid(MISPLACED)
        if self.type == "text" or self.source is None:
            return Part(text=self.text or "")
        source = self.source
        url = source.url or f"data:{source.media_type or 'image/png'};base64,{source.data}"
        return Part(image_url=url, image_detail=stored_detail(source.detail))


Content = Annotated[list[PartInput], BeforeValidator(lambda v: [{"text": v}] if isinstance(v, str) else v)]
"""A string, or a list of parts."""


class MessageInput(Body):
    role: Literal["user", "assistant", "system"]
    content: Content
    name: Name | None = None
    otid: Name | None = None
    sender_id: Name | None = None
    group_id: Annotated[Refused, _NO_GROUPS] = None
    batch_item_id: Annotated[Refused, refuse("there are no batches")] = None

    @model_validator(mode="after")
    def _is_not_empty(self) -> "MessageInput":
        if not any(part.text or part.source or part.file for part in self.content):
            raise ValueError("content is empty")
        return self

    @property
    def files(self) -> list[InlineFile]:
        return [part.file for part in self.content if part.file] if self.role == "user" else []

    def message(self, *, with_files: bool = False) -> Message:
        """`with_files` is for a caller that has stored them. Any other refuses a file."""
        message = new_message(ROLES[self.role])
        files = self.files if with_files else []
        message.content.extend(
            part.file.marker() if files and part.file else part.part() for part in self.content
        )
        message.attachments.extend(file.digest for file in files)
        message.name, message.otid, message.sender_id = self.name or "", self.otid or "", self.sender_id or ""
        return message


def _checked(part: Part) -> Part:
    """A provider would refuse the whole step for a broken image, so a note takes its place."""
    if not part.image_url.startswith("data:"):
        return part
    url = data_url(decoded(part.image_url.partition(";base64,")[2]))
    return (
        Part(image_url=url, image_detail=part.image_detail)
        if url
        else Part(text=f"[image left out: {NOT_AN_IMAGE}]")
    )


class AnswerInput(Body):
    """A client tool's result, or a decision."""

    tool_call_id: str
    tool_return: Content | None = None
    status: Literal["success", "error"] = "success"
    approve: bool | None = None
    reason: str | None = None

    @model_validator(mode="after")
    def _answers(self) -> "AnswerInput":
        if self.tool_return is None and self.approve is None:
            raise ValueError("an answer needs `tool_return` or `approve`")
        return self

    def approval(self) -> Approval:
        if self.tool_return is None:
            decision = Decision(approve=bool(self.approve), reason=self.reason or "")
            return Approval(tool_call_id=self.tool_call_id, decision=decision)
        result = ClientResult(
            content=[_checked(part.part()) for part in self.tool_return], failed=self.status == "error"
        )
        return Approval(tool_call_id=self.tool_call_id, result=result)


class ApprovalInput(Body):
    approvals: list[AnswerInput] | None = None
    tool_returns: list[AnswerInput] | None = None
    approve: bool | None = None
    """The older form: one decision for every call of `approval_request_id`."""
    approval_request_id: str | None = None
    reason: str | None = None
    otid: Name | None = None
    group_id: Annotated[Refused, _NO_GROUPS] = None

    @model_validator(mode="after")
    def _answers(self) -> "ApprovalInput":
        if not self.answers and self.approve is None:
            raise ValueError("an approval needs `approvals`, `tool_returns` or `approve`")
        return self

    @property
    def answers(self) -> list[AnswerInput]:
        return self.approvals or self.tool_returns or []

    def message(self, waiting_call_ids: Sequence[str]) -> Message:
        answers = self.answers or [
            AnswerInput(tool_call_id=call_id, approve=self.approve, reason=self.reason)
            for call_id in waiting_call_ids
        ]
        message = new_message(ROLE_APPROVAL)
        message.approvals.extend(answer.approval() for answer in answers)
        message.otid = self.otid or ""
        return message


def _kind(item: Any) -> str:
    answering = isinstance(item, dict) and (
        item.get("type") in ("approval", "tool_return") or "approvals" in item or "tool_returns" in item
    )
    return "approval" if answering or isinstance(item, ApprovalInput) else "message"


Input = Annotated[
    Annotated[MessageInput, Tag("message")] | Annotated[ApprovalInput, Tag("approval")], Discriminator(_kind)
]


class ClientToolInput(Body):
    name: Name
    description: str | None = None
    parameters: Json | None = None


class DisplayFields(Body):
    """The fields with which a client says how a run is to be shown."""

    stream_tokens: bool | None = False
    include_return_message_types: list[str] | None = None
    include_compaction_messages: bool | None = False
    background: bool | None = False
    await_consciousness: bool | None = False


class StreamOptions(DisplayFields):
    """How a run is shown. It is stored with the run under these field names, so that a replay is the same."""

    bandwidth: Bandwidth = "minimal"
    missed: tuple[int, ...] = ()
    """The numbers of the notices that open the stream."""


class AssistantMessageFields(Body):
    """Older agents spoke through a tool. Here a call of `send_message` always becomes the reply's text."""

    use_assistant_message: Annotated[bool | None, refuse("a reply is always an assistant_message", True)] = (
        None
    )
    assistant_message_tool_name: Annotated[str | None, refuse("only send_message speaks", "send_message")] = (
        None
    )
    assistant_message_tool_kwarg: Annotated[str | None, refuse("send_message takes `message`", "message")] = (
        None
    )


class SendBody(DisplayFields, AssistantMessageFields):
    messages: Annotated[list[Input], Field(max_length=MAX_MESSAGES)] | None = None
    input: Content | None = None
    otid: Name | None = None
    agent_id: str | None = None
    streaming: bool | None = None
    include_pings: bool | None = False
    max_steps: Annotated[int, Field(ge=1, le=10_000)] | None = None
    override_model: Name | None = None
    override_system: str | None = None
    enable_thinking: bool | None = None
    return_logprobs: Annotated[Refused, NO_LOG_PROBABILITIES] = None
    return_token_ids: Annotated[Refused, NO_LOG_PROBABILITIES] = None
    top_logprobs: Annotated[Refused, NO_LOG_PROBABILITIES] = None
    client_tools: Annotated[list[ClientToolInput], Field(max_length=512)] | None = None
    client_skills: Annotated[list[ClientSkill], Field(max_length=1024)] | None = None

    def inputs(self) -> list[MessageInput | ApprovalInput]:
        shorthand = [] if self.input is None else [MessageInput(role="user", content=self.input)]
        inputs = [*(self.messages or ()), *shorthand]
        # `input` has no other place for an otid, and without one a client's retry is a second message.
        if self.otid and inputs and not inputs[-1].otid:
            inputs[-1] = inputs[-1].model_copy(update={"otid": self.otid})
        return inputs

    def stream_options(self, bandwidth: Bandwidth) -> StreamOptions:
        asked = self.model_dump(include=set(DisplayFields.model_fields)) | {
            "background": bool(self.background)
        }
        return StreamOptions(**asked, bandwidth=bandwidth)

    def run_request(self) -> RunRequest:
        return RunRequest(
            max_steps=self.max_steps or RunRequest().max_steps,
            model=self.override_model,
            instructions=self.override_system,
            options=ModelOptions(reasoning_enabled=self.enable_thinking),
            client_tools=[
                ClientTool(**tool.model_dump(exclude_none=True)) for tool in self.client_tools or ()
            ],
            client_skills=self.client_skills or [],
        )


class ResumeBody(Body):
    starting_after: Annotated[int, Field(ge=0)] | None = 0
    include_pings: bool | None = False


class AttachBody(ResumeBody, SendBody):
    run_id: str | None = None


class AsyncBody(SendBody):
    callback_url: str | None = None

    def run_request(self) -> RunRequest:
        return super().run_request().model_copy(update={"callback_url": self.callback_url or None})
