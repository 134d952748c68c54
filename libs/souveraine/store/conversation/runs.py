"""Reads runs. `store.turns` has the transactions that start, advance and end one."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, bindparam, select, update

from souveraine.domain.messages import SEND_MESSAGE, total_usage
from souveraine.errors import NotFound
from souveraine.store.agent.agents import ModelOptions, get_agent, ids_of_user
from souveraine.store.conversation import history
from souveraine.store.db.paging import Page, belongs_among, cursor_edges, read_across, read_page, unindexed
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import agents, runs
from souveraine.v1.events_pb2 import RunEnd
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, Message

Status = Literal["created", "running", "completed", "failed", "cancelled"]
ALL_TOOLS = "*"


class ClientTool(BaseModel):
    name: str
    description: str = ""
    parameters: dict[str, Any] = Field(default_factory=lambda: {"type": "object", "properties": {}})
    strict: bool = False


class ClientSkill(BaseModel):
    name: str
    description: str = ""
    location: str = ""


class Sender(BaseModel):
    run_id: str
    agent_id: str
    conversation_id: str


class Origin(BaseModel):
    """How another turn started a run, with a message or a task."""

    senders: list[Sender]
    """The turns that led to it, from the first to its parent."""
    awaited: bool = False
    """Whether the parent waits for the reply."""
    tools: list[str] | None = None
    """Set for a delegate: the only tools that it may have."""


def home_conversation(senders: Sequence[Sender], agent_id: str) -> str | None:
    """Where the agent last took part in a chain, if it has. A delegate's work counts as its parent's."""
    home = None
    for sender in reversed(senders):
        # An agent cannot write to itself, so its turns in a row are a parent and its delegates.
        if sender.agent_id == agent_id:
            home = sender.conversation_id
        elif home:
            break
    return home


class RunRequest(BaseModel):
    """What a client asked of a run, besides its input. It is stored as JSON."""

    max_steps: int = 50
    model: str | None = None
    instructions: str | None = None
    options: ModelOptions = Field(default_factory=ModelOptions)
    client_instructions: str = ""
    """Text that is added to the agent's instructions, whereas `instructions` replaces them."""
    has_retrieved_text: bool = False
    """Whether `client_instructions` holds documents or pages, which are outside text."""
    can_approve: bool = True
    """Whether the client can ask a person. If not, a call that needs approval is refused."""
    confined: bool = False
    """Whether a key for one agent started the run, which then cannot write to other agents."""
    client_tools: list[ClientTool] = Field(default_factory=list)
    chosen_tools: list[str] = Field(default_factory=list)
    """The client's tools of which the run must call one."""
    client_skills: list[ClientSkill] = Field(default_factory=list)
    skill_tiers: list[str] | None = None
    """The only tiers whose skills the run has."""
    only_tools: list[str] | None = None
    """The only tools of the agent's that the run has."""
    withheld_tools: list[str] = Field(default_factory=list)
    asks_for: list[str] = Field(default_factory=list)
    """Tools whose calls the client wants to approve, even where no rule requires it, or `ALL_TOOLS`."""
    scheduled: bool = False
    """Whether a schedule started the run, so that its messages are not the user's own."""
    origin: Origin | None = None
    """Set if an agent started the run."""
    at_set_time: bool = False
    """Whether a person chose the time of that schedule, so that its reply passes quiet hours."""
    reminder: str | None = None
    """The text of the reminder that a person set for this time. It is delivered if the run says nothing."""
    channel_id: str | None = None
    """The channel whose message started the run, and which gets its reply."""
    callback_url: str | None = None
    """Where the outcome is posted when the run ends."""
    brought_along: list[str] = Field(default_factory=list)
    """The ids of replies to schedules that the client has not seen. It is sent them before the run's own."""
    retries_from: int | None = None
    """Set on a run that tries a failed one again: the number at which their exchange began."""
    client_data: dict[str, Any] = Field(default_factory=dict)
    """How the client wants the run shown, so that a replay shows it the same way."""

    @property
    def is_unprompted(self) -> bool:
        """Whether a schedule or an agent started the run, and not a person."""
        return self.scheduled or self.origin is not None

    @property
    def speaks_unasked(self) -> bool:
        """Whether its reply is for a person who has not asked for it."""
        return self.scheduled or (self.origin is not None and not self.origin.awaited)

    @property
    def is_delegated(self) -> bool:
        return self.origin is not None and self.origin.tools is not None

    @property
    def senders(self) -> list[Sender]:
        return self.origin.senders if self.origin else []

    def callers_of(self, agent_id: str) -> list[str]:
        """The other agents that the run works for, and whose caps bind it too."""
        return sorted({sender.agent_id for sender in self.senders} - {agent_id})

    def asks_before(self, tool_name: str) -> bool:
        # `send_message` becomes the reply's text.
        return tool_name in self.asks_for or (ALL_TOOLS in self.asks_for and tool_name != SEND_MESSAGE)

    def may_use(self, tool_name: str) -> bool:
        if tool_name in self.withheld_tools or not (self.only_tools is None or tool_name in self.only_tools):
            return False
        return self.origin is None or self.origin.tools is None or tool_name in self.origin.tools


@dataclass(frozen=True)
class Run:
    """The work on one input. The input is numbered from `first_number`, the output from `first_output`."""

    id: str
    agent_id: str
    conversation_id: str
    status: Status
    request: RunRequest
    first_number: int
    first_output: int
    created_at: float
    last_number: int | None = None
    claims: int = 0
    lease_until: float = 0
    stop_reason: str | None = None
    error: str | None = None
    completed_at: float | None = None
    callback: dict[str, Any] | None = None

    @property
    def active(self) -> bool:
        return self.completed_at is None


@dataclass(frozen=True)
class RunFilter:
    agent_ids: Sequence[str] | None = None
    conversation_id: str | None = None
    statuses: Sequence[str] = ()
    stop_reason: str | None = None
    active: bool = False
    background: bool | None = None
    project_id: str | None = None


_BY_ID = Prepared(select(runs).where(runs.c.id == bindparam("run_id")))
_ACTIVE = Prepared(
    select(runs).where(runs.c.conversation_id == bindparam("conversation_id"), runs.c.completed_at.is_(None))
)


def run_from_row(row: Row[Any]) -> Run:
    return Run(**{**row._asdict(), "request": RunRequest.model_validate(row.request)})


def get_run(connection: Connection, run_id: str, user_id: str | None = None) -> Run:
    missing = NotFound(f"Run {run_id} not found")
    if (row := _BY_ID.first(connection, {"run_id": run_id})) is None:
        raise missing
    if user_id is not None:
        try:
            get_agent(connection, row.agent_id, user_id)
        except NotFound:
            raise missing from None
    return run_from_row(row)


def active_run(connection: Connection, conversation_id: str) -> Run | None:
    row = _ACTIVE.first(connection, {"conversation_id": conversation_id})
    return run_from_row(row) if row else None


def list_runs(connection: Connection, user_id: str, wanted: RunFilter, page: Page) -> list[Run]:
    query, owners = select(runs), ids_of_user(user_id, wanted.project_id)
    if wanted.agent_ids is not None:
        owners = owners.where(agents.c.id.in_(wanted.agent_ids))
    if wanted.conversation_id is not None:
        query = query.where(runs.c.conversation_id == wanted.conversation_id)
    if wanted.statuses:
        query = query.where(runs.c.status.in_(wanted.statuses))
    if wanted.stop_reason is not None:
        query = query.where(runs.c.stop_reason == wanted.stop_reason)
    if wanted.active:
        query = query.where(runs.c.completed_at.is_(None))
    if wanted.background is not None:
        # A run that came another way than Letta's routes, as from a channel, may lack the key.
        background = runs.c.request[("client_data", "background")].as_boolean()
        query = query.where(background.is_(True) if wanted.background else background.is_not(True))
    order, edges = (runs.c.created_at, runs.c.id), cursor_edges(connection, runs, runs.c.created_at, page)
    own = query.where(*edges, belongs_among(runs.c.agent_id, owners))
    if wanted.conversation_id is not None:
        rows = read_page(connection, own, order, page)
    elif wanted.agent_ids and len(wanted.agent_ids) == 1:
        rows = read_page(connection, own.where(runs.c.agent_id == wanted.agent_ids[0]), order, page)
    elif wanted.active:
        rows = read_page(connection, own, unindexed(order), page)
    else:
        rows = read_across(connection, query, runs.c.agent_id, owners, order, edges, page)
    return [run_from_row(row) for row in rows]


def retrieved_texts(connection: Connection, run_ids: Collection[str]) -> dict[str, str]:
    """By run, the outside text that its client sent beside the message."""
    requests = connection.execute(select(runs.c.id, runs.c.request).where(runs.c.id.in_(run_ids)))
    return {run_id: r["client_instructions"] for run_id, r in requests if r.get("has_retrieved_text")}


def record_callback(connection: Connection, run_id: str, status_code: int | None, error: str | None) -> None:
    attempt = {"sent_at": time.time(), "status_code": status_code, "error": error}
    connection.execute(update(runs).where(runs.c.id == run_id).values(callback=attempt))


def output_of(connection: Connection, run: Run) -> list[Message]:
    span = history.between(connection, run.conversation_id, run.first_output, run.last_number)
    return [message for message in span if message.run_id == run.id]


def end_of(stop_reason: str, error: str | None, output: Sequence[Message]) -> RunEnd:
    steps = sum(message.role == ROLE_ASSISTANT for message in output)
    return RunEnd(stop_reason=stop_reason, error=error or "", usage=total_usage(output), step_count=steps)
