"""`Tool` and `ToolContext`: what every tool is made of."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from souveraine.core.backend import Backend
from souveraine.domain.ids import derived_id
from souveraine.errors import Invalid, describe_problems
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.tools import ToolRecord
from souveraine.store.conversation.runs import RunRequest, home_conversation
from souveraine.store.turns import ClaimedRun
from souveraine_consciousness.common.guard import Guard

A = TypeVar("A", bound=BaseModel)


@dataclass(frozen=True)
class ToolContext:
    backend: Backend
    agent: Agent
    conversation_id: str
    operation_id: str
    """The same whenever this call is run, so that a write repeated after a crash does nothing."""
    guard: Guard
    """Has already allowed the call's own scopes. Authorize any further action with it."""
    shown: Callable[[], str] = str
    """Gives the text of the conversation that the model can see, its notes and tools' results included."""
    confirm: Callable[[str], object] = str
    """Shows the person a sentence about their schedules, once the call's result is stored."""
    images: list[str] = field(default_factory=list, kw_only=True)
    """The `data:` URLs that a tool adds here become part of its result."""
    claim: ClaimedRun | None = None
    """The turn that makes the call, unless a route does."""
    server_tools: Sequence[str] = ()
    """The names of the turn's tools that run on the server."""

    @property
    def request(self) -> RunRequest:
        return self.claim.run.request if self.claim else RunRequest()

    @property
    def home_conversation_id(self) -> str:
        """The conversation whose message the call serves, which for a delegate is its parent's."""
        senders = self.request.senders if self.request.is_delegated else []
        return home_conversation(senders, self.agent.id) or self.conversation_id


@dataclass(frozen=True)
class Tool(Generic[A]):
    name: str
    description: str
    arguments: type[A]
    run: Callable[[ToolContext, A], Awaitable[str]]
    """Returns what the model is told. A `SouveraineError` becomes an error result."""
    repeatable: bool
    """Whether a call that may already have run can safely run again."""
    default: bool = False
    """Whether new agents have it."""
    ordered: bool = False
    """Whether parallel calls must take effect in the order in which the model made them."""

    scopes: Callable[[A], list[str]] | None = None
    """The actions that a call amounts to, such as `write:memory/PATH`, besides `tool:NAME`.

    If it raises, the call fails with nothing audited, so a path that climbs out is better returned as it is.
    """

    urls: Callable[[A], list[str]] | None = None
    """The URLs that a call may send a request to."""

    rewrites_context: Callable[[A], bool] | None = None
    """Whether a call changes stored messages. It runs after its step's other calls."""

    def validate(self, arguments: object) -> A:
        try:
            return self.arguments.model_validate(arguments)
        except ValidationError as error:
            raise Invalid(describe_problems(error.errors())) from error

    def actions(self, arguments: A) -> list[str]:
        """All that must be allowed before a call runs."""
        return [f"tool:{self.name}", *(self.scopes(arguments) if self.scopes else ())]

    def record(self) -> ToolRecord:
        parameters = _lean(self.arguments.model_json_schema())
        tool_id = derived_id("tool", self.name)
        return ToolRecord(tool_id, None, self.name, "builtin", self.description, parameters, self.default)


def _lean(schema: dict[str, Any]) -> dict[str, Any]:
    """A JSON schema without titles, defaults and null alternatives, which cost tokens in every prompt."""
    alternatives = [option for option in schema.get("anyOf", ()) if option != {"type": "null"}]
    if len(alternatives) == 1:
        schema = {key: value for key, value in schema.items() if key != "anyOf"} | alternatives[0]
    lean = {key: value for key, value in schema.items() if key not in ("title", "default")}
    if "properties" in lean:
        lean["properties"] = {name: _lean(inner) for name, inner in lean["properties"].items()}
    return lean
