"""Agents' rows. Callers see an agent only from memfs confirming it until its deletion is requested."""

import json
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field
from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Select,
    bindparam,
    delete,
    func,
    insert,
    select,
    true,
    update,
)

from souveraine.domain.tool_rules.rules import ToolRule
from souveraine.errors import Conflict, NotFound
from souveraine.runtime.local_zone import stored_zone
from souveraine.settings import Settings
from souveraine.settings.flags import CARRYING_FLAGS, Flags, GitFlags
from souveraine.store.agent import holder_index
from souveraine.store.agent.identities import AGENT_LINK, IdentityFilter
from souveraine.store.db.engine import upsert
from souveraine.store.db.paging import Page, add_tombstone, fetch_page
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import agent_tags, agents, select_fields
from souveraine.v1.bifrost_pb2 import Model, Reasoning, ResponseSchema
from souveraine.v1.memfs_pb2 import CreateAgentRequest


class ModelOptions(BaseModel):
    """Options for a model call. An unset one is inherited: conversation, agent, server, provider."""

    handle: str | None = None
    context_window: int | None = None
    temperature: float | None = None
    max_output_tokens: int | None = None
    parallel_tool_calls: bool | None = None
    strict: bool | None = None
    """Whether calls are checked against their tools' schemas."""
    verbosity: str | None = None
    frequency_penalty: float | None = None
    reasoning_enabled: bool | None = None
    reasoning_effort: str | None = None
    reasoning_budget: int | None = None
    response_format: dict[str, Any] | None = None
    """As in OpenAI's requests."""

    @property
    def wants_json(self) -> bool:
        return bool(self.response_format and self.response_format["type"] != "text")

    def reasoning(self) -> Reasoning:
        effort, budget = self.reasoning_effort or "", self.reasoning_budget or 0
        return Reasoning(enabled=self.reasoning_enabled, effort=effort, budget_tokens=budget)

    def answer_schema(self) -> ResponseSchema | None:
        if not self.wants_json:
            return None
        named = (self.response_format or {}).get("json_schema") or {
            "name": "answer",
            "schema": {"type": "object"},
        }
        return ResponseSchema(name=named["name"], schema=json.dumps(named["schema"]), exact=True)

    def window_with(self, model: Model) -> int:
        """The window to use. A set one is capped at the model's own, unless that is only assumed."""
        cap = self.context_window or model.context_window
        return cap if model.window_assumed else min(cap, model.context_window)

    def overridden_by(self, other: "ModelOptions") -> "ModelOptions":
        given = {name: value for name, value in vars(other).items() if value is not None}
        return self.model_copy(update=given) if given else self


CompactionMode = Literal["all", "sliding_window", "self_compact_all", "self_compact_sliding_window"]


class CompactionChoices(BaseModel):
    """How summaries are made. What a request leaves unset is the agent's choice, and then the server's."""

    mode: CompactionMode | None = None
    model: ModelOptions = Field(default_factory=ModelOptions)
    prompt: str | None = None
    clip_chars: int | None = None

    @property
    def takes_all(self) -> bool:
        return self.mode in ("all", "self_compact_all")

    @property
    def by_own_model(self) -> bool:
        return self.mode in ("self_compact_all", "self_compact_sliding_window")

    def overridden_by(self, other: "CompactionChoices") -> "CompactionChoices":
        given = {name: value for name, value in vars(other).items() if value is not None}
        return self.model_copy(update=given | {"model": self.model.overridden_by(other.model)})


class AgentConfig(BaseModel):
    """An agent's settings, stored as JSON in its row."""

    model: ModelOptions = Field(default_factory=ModelOptions)
    instructions: str | None = None
    timezone: Annotated[str, AfterValidator(stored_zone)] = "UTC"
    switches: dict[str, Any] = Field(default_factory=dict)
    """The agent's flags that differ from the server's. `git` holds its git flags in the same way."""
    git: dict[str, Any] = Field(default_factory=dict)
    evict_share: float | None = None
    """How much of the context a compaction takes out."""
    compaction: CompactionChoices = Field(default_factory=CompactionChoices)
    autoclear: bool = False
    """Whether each message is answered without the earlier ones."""
    tool_rules: list[ToolRule] = Field(default_factory=list)
    """As they were given. An attached tool can also need approval without a rule here."""
    shared_blocks: dict[str, str] = Field(default_factory=dict)
    """The ids of the shared blocks that the agent holds, by label."""
    isolated_blocks: dict[str, str] = Field(default_factory=dict, exclude=True)
    """Never stored: see `Agent.with_isolated`."""
    own_block_ids: dict[str, str] = Field(default_factory=dict)
    """By label, the ids that no longer follow from the label, because a block was renamed or shared."""
    original_labels: dict[str, str] = Field(default_factory=dict)
    """By label, what the agent's own blocks were called in the file that they came from, if that differs."""
    archives: list[str] = Field(default_factory=list)
    """The ids of the archives that the agent holds."""
    saving_archive: str = ""
    """The one of them that takes the agent's new passages. If empty, its own memory does."""
    folders: list[str] = Field(default_factory=list)
    """The ids of the folders of documents that the agent holds."""
    max_files_open: int = 5
    file_view_characters: int = 25_000
    """The most that the prompt shows of one open file."""
    sealed_secrets: dict[str, str] = Field(default_factory=dict)
    """The variables of custom tools, by name."""
    client_data: dict[str, Any] = Field(default_factory=dict)
    """Fields that the server only stores and gives back to clients."""

    def held_ids(self) -> set[str]:
        return {*self.folders, *self.archives, *self.shared_blocks.values()}


@dataclass(frozen=True)
class Agent:
    id: str
    user_id: str
    name: str
    description: str | None = None
    shard: int = 0
    public_key: str = ""
    config: AgentConfig = field(default_factory=AgentConfig)
    created_at: float = field(default_factory=time.time)
    updated_at: float = field(default_factory=time.time)
    last_run_at: float | None = None
    last_stop_reason: str | None = None
    constitution: str | None = None
    stop: dict[str, str] | None = None

    def flags(self, settings: Settings) -> Flags:
        off = dict.fromkeys(CARRYING_FLAGS if self.config.autoclear else (), False)
        isolated = {"n1_enabled": False} if self.config.isolated_blocks else {}
        return settings.consciousness.model_copy(update=off | self.config.switches | isolated)

    def with_isolated(self, blocks: dict[str, str]) -> "Agent":
        """The agent as it is in a conversation with these `isolated_blocks`. Its memory then shows those."""
        if blocks == self.config.isolated_blocks:
            return self
        return replace(self, config=self.config.model_copy(update={"isolated_blocks": blocks}))

    def is_blind_to_history(self, settings: Settings) -> bool:
        """Whether its tools, too, are kept from earlier messages."""
        return self.config.autoclear and not self.flags(settings).recall_enabled

    def git_flags(self, settings: Settings) -> GitFlags:
        return settings.git.for_agent(self.config.git)


@dataclass(frozen=True)
class AgentFilter:
    name: str | None = None
    name_contains: str | None = None
    tags: Sequence[str] = ()
    all_tags: bool = False
    last_stop_reason: str | None = None
    identities: IdentityFilter = field(default_factory=IdentityFilter)
    client_data: Mapping[str, str] = field(default_factory=dict)
    """Values that `AgentConfig.client_data` must have."""
    created_by: str | None = None
    with_hidden: bool = True
    id: str | None = None


@dataclass(frozen=True)
class Transition:
    """An agent whose creation or deletion memfs has yet to confirm."""

    agent_id: str
    shard: int
    creation: CreateAgentRequest | None
    """None when the agent is being deleted."""
    is_failed_import: bool


AgentOrder = Literal["created_at", "updated_at", "last_run_at"]

_READY = agents.c.transition.is_(None)
_AGENTS = select_fields(agents, Agent).where(_READY)
_BY_ID = Prepared(_AGENTS.where(agents.c.id == bindparam("agent_id")))
_TAGS = Prepared(
    select(agent_tags.c.tag)
    .where(agent_tags.c.agent_id == bindparam("agent_id"))
    .order_by(agent_tags.c.position)
)
_TAKE_NUMBERS = Prepared(
    update(agents)
    .where(agents.c.id == bindparam("agent_id"), _READY)
    .values(counter=agents.c.counter + bindparam("count"))
    .returning(agents.c.counter)
)
_UNFINISHED = Prepared(
    select(agents.c.id, agents.c.shard, agents.c.creation_request, agents.c.transition)
    .where(~_READY, (agents.c.transition == "deleting") | (agents.c.created_at < bindparam("before")))
    .limit(100)
)
_ROW_UPDATE = update(agents).where(agents.c.id == bindparam("agent_id"))
_UPDATE = Prepared(_ROW_UPDATE)
_LOCK_AND_STOP = Prepared(_ROW_UPDATE.where(_READY).values(counter=agents.c.counter).returning(agents.c.stop))


def get_agent(connection: Connection, agent_id: str, user_id: str | None = None) -> Agent:
    """Reads an agent. With `user_id`, another user's agent is `NotFound` too."""
    row = _BY_ID.first(connection, {"agent_id": agent_id})
    if row is None or user_id not in (None, row.user_id):
        raise NotFound(f"Agent {agent_id} not found")
    return _agent(row)


def find_agents(connection: Connection, ids: Sequence[str]) -> list[Agent]:
    return [_agent(row) for row in connection.execute(_AGENTS.where(agents.c.id.in_(ids)))]


def owners_of(connection: Connection, ids: Collection[str]) -> dict[str, str]:
    """The user of each of these agents that exists, by the agent's id."""
    found = connection.execute(select(agents.c.id, agents.c.user_id).where(agents.c.id.in_(ids)))
    return {row.id: row.user_id for row in found}


def names_of(connection: Connection, ids: Collection[str], user_id: str | None) -> dict[str, str]:
    """The name of each of these agents that exists, by its id. With a user, only of that user's."""
    query = select(agents.c.id, agents.c.name).where(agents.c.id.in_(ids))
    found = connection.execute(query if user_id is None else query.where(agents.c.user_id == user_id))
    return {row.id: row.name for row in found}


def all_agent_ids(connection: Connection) -> Sequence[str]:
    return connection.scalars(select(agents.c.id).where(_READY)).all()


def take_numbers(connection: Connection, agent_id: str, count: int) -> int:
    """Reserves `count` of the agent's sequence numbers and returns the first. It also locks the agent."""
    last = _TAKE_NUMBERS.scalar(connection, {"agent_id": agent_id, "count": count})
    if last is None:
        raise NotFound(f"Agent {agent_id} not found")
    return int(last) - count + 1


def lock_agent(connection: Connection, agent_id: str) -> None:
    """Locks the agent's row until the transaction ends. Call it before other writes, to avoid deadlock."""
    take_numbers(connection, agent_id, 0)


def get_locked_agent(connection: Connection, agent_id: str) -> Agent:
    """Locks the agent and reads it, for a change to its config."""
    lock_agent(connection, agent_id)
    return get_agent(connection, agent_id)


def lock_for_new_work(connection: Connection, agent_id: str) -> str | None:
    """As `lock_agent`. Returns why no new work may begin, if a kill switch says so."""
    if (row := _LOCK_AND_STOP.first(connection, {"agent_id": agent_id})) is None:
        raise NotFound(f"Agent {agent_id} not found")
    return row.stop["reason"] if row.stop else None


def list_agents(
    connection: Connection, user_id: str, wanted: AgentFilter, order: AgentOrder, page: Page
) -> list[Agent]:
    position = func.coalesce(agents.c.last_run_at, 0) if order == "last_run_at" else agents.c[order]
    return [_agent(row) for row in fetch_page(connection, _matching(user_id, wanted), agents, position, page)]


def count_agents(connection: Connection, user_id: str, wanted: AgentFilter) -> int:
    return connection.scalar(select(func.count()).select_from(_matching(user_id, wanted).subquery())) or 0


def ids_with_tags(
    connection: Connection, user_id: str, all_of: Sequence[str], any_of: Sequence[str]
) -> list[str]:
    """The user's agents that meet both conditions. An empty list sets none."""
    having_all, having_any = (
        _matching(user_id, wanted).with_only_columns(agents.c.id).order_by(agents.c.created_at)
        for wanted in (AgentFilter(tags=all_of, all_tags=True), AgentFilter(tags=any_of))
    )
    some = set(connection.scalars(having_any))
    return [agent_id for agent_id in connection.scalars(having_all) if agent_id in some]


def begin_creation(connection: Connection, agent: Agent, request: CreateAgentRequest) -> None:
    row = vars(agent) | {
        "config": agent.config.model_dump(exclude_defaults=True),
        "transition": "creating",
        "creation_request": request.SerializeToString(),
        "counter": 0,
    }
    if not connection.scalar(upsert(connection, agents).on_conflict_do_nothing().returning(agents.c.id), row):
        raise Conflict(f"the id {agent.id} is taken")
    holder_index.record(connection, agent.id, agent.config.held_ids())


def finish_creation(connection: Connection, agent_id: str, public_key: bytes) -> None:
    connection.execute(
        update(agents)
        .where(agents.c.id == agent_id, agents.c.transition == "creating")
        .values(transition=None, creation_request=None, public_key=public_key.hex())
    )


def update_agent(connection: Connection, agent: Agent) -> None:
    """Saves the name, description and config of an agent that was read under `lock_agent`."""
    values = {"name": agent.name, "description": agent.description, "updated_at": time.time()}
    config = agent.config.model_dump(exclude_defaults=True)
    _UPDATE.run(connection, {"agent_id": agent.id, "config": config, **values})
    holder_index.record(connection, agent.id, agent.config.held_ids())


def record_run_end(connection: Connection, agent_id: str, stop_reason: str) -> None:
    values = {"last_run_at": time.time(), "last_stop_reason": stop_reason}
    _UPDATE.run(connection, {"agent_id": agent_id, **values})


def begin_deletion(connection: Connection, agent: Agent) -> None:
    add_tombstone(connection, agent.id, agent.created_at)
    _UPDATE.run(connection, {"agent_id": agent.id, "transition": "deleting"})


def remove_agent(connection: Connection, agent_id: str) -> None:
    """Takes away the row of an agent that memfs does not hold, with all that belongs to it."""
    connection.execute(delete(agents).where(agents.c.id == agent_id, ~_READY))


def unfinished_transitions(connection: Connection, creation_seconds: float) -> list[Transition]:
    """Deletions, and creations that are so old that their gateway must have given up."""
    return [
        Transition(
            agent_id, shard, CreateAgentRequest.FromString(request) if request else None, kind == "importing"
        )
        for agent_id, shard, request, kind in _UNFINISHED.all(
            connection, {"before": time.time() - creation_seconds}
        )
    ]


def tags_of(connection: Connection, agent_id: str) -> list[str]:
    return [row.tag for row in _TAGS.all(connection, {"agent_id": agent_id})]


def tags_of_user(connection: Connection, user_id: str, project_id: str | None) -> list[str]:
    query = select(agent_tags.c.tag).join(agents).distinct()
    return list(connection.scalars(query.where(agents.c.user_id == user_id, _READY, in_project(project_id))))


def set_tags(connection: Connection, agent_id: str, tags: Sequence[str]) -> None:
    connection.execute(delete(agent_tags).where(agent_tags.c.agent_id == agent_id))
    if rows := [{"agent_id": agent_id, "tag": t, "position": i} for i, t in enumerate(dict.fromkeys(tags))]:
        connection.execute(insert(agent_tags), rows)


def in_project(project_id: str | None) -> ColumnElement[bool]:
    """The condition on an agent. Without a project, every agent meets it."""
    return true() if project_id is None else client_field("project_id").as_string() == project_id


def ids_of_user(user_id: str, project_id: str | None) -> Select[str]:
    return select(agents.c.id).where(agents.c.user_id == user_id, _READY, in_project(project_id))


def client_field(name: str) -> ColumnElement[Any]:
    return agents.c.config[("client_data", name)]


def _matching(user_id: str, wanted: AgentFilter) -> Select[Any]:
    query = _AGENTS.where(agents.c.user_id == user_id)
    if wanted.id is not None:
        query = query.where(agents.c.id == wanted.id)
    if wanted.name is not None:
        query = query.where(agents.c.name == wanted.name)
    if wanted.name_contains:
        query = query.where(agents.c.name.icontains(wanted.name_contains, autoescape=True))
    for linked in wanted.identities.linked_ids(user_id, AGENT_LINK):
        query = query.where(agents.c.id.in_(linked))
    for name, value in wanted.client_data.items():
        query = query.where(client_field(name).as_string() == value)
    if wanted.created_by is not None:
        query = query.where(agents.c.user_id == wanted.created_by)
    if not wanted.with_hidden:
        query = query.where(client_field("hidden").as_boolean().is_not(True))
    if wanted.last_stop_reason is not None:
        query = query.where(agents.c.last_stop_reason == wanted.last_stop_reason)
    if tags := set(wanted.tags):
        held = select(func.count()).where(agent_tags.c.agent_id == agents.c.id, agent_tags.c.tag.in_(tags))
        query = query.where(held.scalar_subquery() >= (len(tags) if wanted.all_tags else 1))
    return query


def _agent(row: Row[Any]) -> Agent:
    return Agent(**{**row._asdict(), "config": AgentConfig.model_validate(row.config)})
