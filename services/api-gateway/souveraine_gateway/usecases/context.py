"""`RequestContext`, which every use case takes: the gateway's connections and the caller."""

import asyncio
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel
from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.memory.repository import Repository
from souveraine.core.prompt.builder import SystemPromptBuilder
from souveraine.errors import Forbidden, Invalid, NotFound
from souveraine.settings import Settings
from souveraine.store.account.users import Caller
from souveraine.store.agent.agents import Agent, get_agent
from souveraine.store.conversation.conversations import (
    Conversation,
    default_conversation_id,
    get_conversation,
    owned_conversation,
)
from souveraine.store.conversation.runs import Run, RunRequest, get_run
from souveraine.v1.memfs_pb2 import ACTOR_OPERATOR, ACTOR_USER, Actor
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.streams.hub import Hub

_Fields = TypeVar("_Fields", bound=BaseModel)


@dataclass(frozen=True)
class Gateway(Backend):
    """The connections and caches of one gateway process. `stopping` completes when it begins to shut down."""

    hub: Hub
    prompt_builder: SystemPromptBuilder
    stopping: asyncio.Future[None]


@dataclass(frozen=True)
class RequestContext:
    """One caller's access to the gateway. Its lookups find only what the caller's key reaches."""

    gateway: Gateway
    caller: Caller
    project: str | None = None
    """The client's project. It narrows lists and labels what is made, but keeps nothing from the caller."""
    seen: Json | None = None
    """What a request's `_expected` was checked against. A use case raises `Outdated` if that has changed."""

    @property
    def settings(self) -> Settings:
        return self.gateway.settings

    @property
    def actor(self) -> Actor.ValueType:
        return ACTOR_OPERATOR if self.caller.operator else ACTOR_USER

    @property
    def shared_memory(self) -> Repository:
        """The repository of the caller's shared blocks and archives."""
        return self.gateway.shared_memory(self.caller.user_id)

    def require_operator(self) -> None:
        if not self.caller.operator:
            raise Forbidden("This needs an operator's key: `souveraine keys create --user NAME --operator`.")

    def require_writer(self) -> None:
        if self.caller.read_only:
            raise Forbidden(f"This key is limited to {self.caller.limit}, so it cannot change anything.")

    def narrowed(self, agent_id: str | None) -> str | None:
        """The agent to which a list keeps: the one asked for, or the only one that the key reaches."""
        if agent_id and not self.caller.reaches(agent_id):
            raise NotFound(f"Agent {agent_id} not found")
        return self.caller.agent_id or agent_id

    def within_limits(self, request: RunRequest) -> RunRequest:
        """The request, as a run that this caller starts must have it."""
        self.require_writer()
        return request.model_copy(update={"confined": True}) if self.caller.agent_id else request

    def in_project(self, fields: _Fields) -> _Fields:
        """A body or query, with the client's project as its `project_id` unless it names its own."""
        if self.project is None or dict(fields)["project_id"] is not None:
            return fields
        return fields.model_copy(update={"project_id": self.project})

    async def run(self, run_id: str) -> Run:
        run = await self.gateway.store.read_small(get_run, run_id, self.caller.user_id)
        if not self.caller.reaches(run.agent_id):
            raise NotFound(f"Run {run_id} not found")
        return run

    async def agent(self, agent_id: str) -> Agent:
        self.narrowed(agent_id)
        return await self.gateway.store.read_small(get_agent, agent_id, self.caller.user_id)

    async def conversation(
        self, conversation_id: str, agent_id: str | None = None
    ) -> tuple[Agent, Conversation]:
        """The conversation and its agent.

        An agent's default conversation is named `default` with an `agent_id`, or by the agent's id alone.
        """
        if conversation_id.startswith("agent-"):
            conversation_id, agent_id = "default", conversation_id
        if conversation_id == "default":
            if not agent_id:
                raise Invalid("the conversation `default` needs an agent_id")
            self.narrowed(agent_id)
            return await self.gateway.store.read_small(_default_conversation, agent_id, self.caller.user_id)
        found = await self.gateway.store.read_small(owned_conversation, conversation_id, self.caller.user_id)
        if not self.caller.reaches(found[0].id):
            raise NotFound(f"Conversation {conversation_id} not found")
        return found

    async def agent_conversation(self, agent_id: str, conversation_id: str) -> tuple[Agent, Conversation]:
        """As `conversation`, but one of another agent is not found."""
        agent, conversation = await self.conversation(conversation_id, agent_id)
        if agent.id != agent_id:
            raise NotFound(f"Conversation {conversation_id} not found for agent {agent_id}")
        return agent, conversation


def _default_conversation(connection: Connection, agent_id: str, user_id: str) -> tuple[Agent, Conversation]:
    agent = get_agent(connection, agent_id, user_id)
    return agent, get_conversation(connection, default_conversation_id(agent.id))
