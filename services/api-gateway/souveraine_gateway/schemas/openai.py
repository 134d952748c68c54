"""OpenAI's chat request, and an agent as a model. Sampling hints and unknown fields are ignored."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from souveraine.errors import Invalid
from souveraine.store.agent.agents import Agent, ModelOptions
from souveraine.store.conversation.runs import ClientTool, RunRequest
from souveraine.v1.messages_pb2 import Part
from souveraine_gateway.schemas import inputs
from souveraine_gateway.schemas.attachments import MISPLACED, InlineFile
from souveraine_gateway.schemas.common import Body, Count, Json, Name
from souveraine_gateway.schemas.models import ResponseFormat, Temperature, stored_format

MAX_MESSAGES = 20_000

_HONOURED: dict[str, tuple[Any, ...]] = {
    "n": (1,),
    "modalities": (["text"],),
    "stop": ([], ""),
    "logprobs": (False,),
    "top_logprobs": (0,),
    "logit_bias": ({},),
    "functions": ([],),
    "audio": (),
    "web_search_options": (),
}
"""By field, the only values besides null that an agent can honour."""


class ImageUrl(Body):
    url: Annotated[str, Field(pattern=r"^(https?://|data:image/)")]
    detail: inputs.ImageDetail | None = None


class ChatPart(Body):
    type: Literal["text", "image_url", "refusal", "file"]
    text: str | None = None
    refusal: str | None = None
    image_url: ImageUrl | None = None
    file: InlineFile | None = None

    @model_validator(mode="after")
    def _has_content(self) -> "ChatPart":
        if getattr(self, self.type) is None:
            raise ValueError(f"a part of this type needs `{self.type}`")
        return self

    def part(self) -> Part:
        if self.file:
            return self.file.marker()
        if self.image_url:
            return Part(
                image_url=self.image_url.url, image_detail=inputs.stored_detail(self.image_url.detail)
            )
        return Part(text=self.text or self.refusal or "")


def _as_parts(content: Any) -> Any:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


class CalledFunction(Body):
    name: Name
    arguments: str = ""


class ChatCall(Body):
    id: Name
    function: CalledFunction


class ChatMessage(Body):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[list[ChatPart] | None, BeforeValidator(_as_parts)] = None
    name: Annotated[str, Field(max_length=256)] | None = None
    tool_calls: Annotated[list[ChatCall], Field(max_length=512)] | None = None
    tool_call_id: str | None = None

    @model_validator(mode="after")
    def _only_users_attach(self) -> "ChatMessage":
        if self.files and self.role != "user":
            raise ValueError(MISPLACED)
        return self

    @property
    def files(self) -> list[InlineFile]:
        return [part.file for part in self.content or () if part.file]

    @property
    def instructs(self) -> bool:
        return self.role in ("system", "developer")


class ChatFunction(inputs.ClientToolInput):
    strict: bool | None = None


class ChatTool(Body):
    type: Literal["function"] = "function"
    function: ChatFunction


class ChosenFunction(Body):
    name: Name


class NamedChoice(Body):
    type: Literal["function"] = "function"
    function: ChosenFunction


class AllowedTools(Body):
    mode: Literal["auto", "required"]
    tools: Annotated[list[NamedChoice], Field(max_length=512)]


class AllowedChoice(Body):
    type: Literal["allowed_tools"]
    allowed_tools: AllowedTools


class StreamOptions(Body):
    include_usage: bool | None = False
    include_progress: bool | None = False


class ChatBody(Body):
    model: Name
    messages: Annotated[list[ChatMessage], Field(min_length=1, max_length=MAX_MESSAGES)]
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    tools: Annotated[list[ChatTool], Field(max_length=512)] | None = None
    tool_choice: Literal["auto", "none", "required"] | NamedChoice | AllowedChoice | None = None
    response_format: ResponseFormat | None = None
    parallel_tool_calls: bool | None = None
    temperature: Temperature | None = None
    max_tokens: Count | None = None
    max_completion_tokens: Count | None = None
    user: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _can_be_honoured(cls, body: Any) -> Any:
        for name, values in _HONOURED.items():
            if isinstance(body, dict) and body.get(name) not in (None, *values):
                instead = "".join(f", or send {value!r}" for value in values if value)
                raise Invalid(f"{name}: an agent cannot honour this; leave it out{instead}")
        return body

    def chosen_tools(self) -> list[str]:
        """The tools of which the answer must call one."""
        choice = self.tool_choice
        if isinstance(choice, NamedChoice):
            return [tool.function.name for tool in self._among_tools([choice])]
        if (choice.allowed_tools.mode if isinstance(choice, AllowedChoice) else choice) != "required":
            return []
        if not (offered := self._offered_tools()):
            raise Invalid("tool_choice: a call can be required only of a request that has tools")
        return [tool.function.name for tool in offered]

    def _offered_tools(self) -> list[ChatTool]:
        if isinstance(self.tool_choice, AllowedChoice):
            return self._among_tools(self.tool_choice.allowed_tools.tools)
        return [] if self.tool_choice == "none" else self.tools or []

    def _among_tools(self, choices: list[NamedChoice]) -> list[ChatTool]:
        tools = {tool.function.name: tool for tool in self.tools or ()}
        names = dict.fromkeys(choice.function.name for choice in choices)
        if missing := [name for name in names if name not in tools]:
            raise Invalid(f"tool_choice: {missing[0]} is not among the request's tools")
        return [tools[name] for name in names]

    def run_request(self) -> RunRequest:
        tools = self._offered_tools()
        parts = (part for message in self.messages if message.instructs for part in message.content or ())
        return RunRequest(
            client_instructions="\n\n".join(part.text for part in parts if part.text),
            client_tools=[ClientTool(**tool.function.model_dump(exclude_none=True)) for tool in tools],
            chosen_tools=self.chosen_tools(),
            options=ModelOptions(
                response_format=stored_format(self.response_format),
                temperature=self.temperature,
                max_output_tokens=self.max_completion_tokens or self.max_tokens,
                parallel_tool_calls=self.parallel_tool_calls,
            ),
            can_approve=False,
            client_data=inputs.StreamOptions(stream_tokens=True).model_dump(mode="json"),
        )


def agent_model_json(agent: Agent) -> Json:
    created = int(agent.created_at)
    return {
        "id": agent.id,
        "object": "model",
        "created": created,
        "owned_by": "souveraine",
        "name": agent.name,
    }
