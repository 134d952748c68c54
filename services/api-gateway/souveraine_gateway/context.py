"""What a route is given: the gateway's connections, the caller, and the things that the caller owns."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.memory.repository import Repository
from souveraine.core.prompt.builder import SystemPromptBuilder
from souveraine.errors import Invalid
from souveraine.store.account.users import Caller
from souveraine.store.agent.agents import Agent, get_agent
from souveraine.store.conversation.conversations import (
    Conversation,
    default_conversation_id,
    get_conversation,
    owned_conversation,
)
from souveraine.v1.memfs_pb2 import ACTOR_OPERATOR, ACTOR_USER, Actor
from souveraine_gateway.bodies import CleanRoute
from souveraine_gateway.streaming.hub import Hub


@dataclass(frozen=True)
class Gateway(Backend):
    hub: Hub
    prompt_builder: SystemPromptBuilder
    stopping: asyncio.Future[None]


@dataclass(frozen=True)
class Visit:
    """One caller's request. Whatever it looks up here is the caller's own, or is not found."""

    gateway: Gateway
    caller: Caller
    request: Request

    @property
    def actor(self) -> Actor.ValueType:
        return ACTOR_OPERATOR if self.caller.operator else ACTOR_USER

    @property
    def shared_memory(self) -> Repository:
        """The repository of the caller's shared blocks and archives."""
        return self.gateway.shared_memory(self.caller.user_id)

    async def agent(self, agent_id: str) -> Agent:
        return await self.gateway.store.peek(get_agent, agent_id, self.caller.user_id)

    async def conversation(
        self, conversation_id: str, agent_id: str | None = None
    ) -> tuple[Agent, Conversation]:
        """An agent's default conversation is named `default` beside its id, or by that id alone."""
        if conversation_id.startswith("agent-"):
            conversation_id, agent_id = "default", conversation_id
        if conversation_id == "default":
            if not agent_id:
                raise Invalid("the conversation `default` needs an agent_id")
            return await self.gateway.store.peek(_default_conversation, agent_id, self.caller.user_id)
        return await self.gateway.store.peek(owned_conversation, conversation_id, self.caller.user_id)


def _default_conversation(connection: Connection, agent_id: str, user_id: str) -> tuple[Agent, Conversation]:
    agent = get_agent(connection, agent_id, user_id)
    return agent, get_conversation(connection, default_conversation_id(agent.id))


async def _visit(request: Request) -> Visit:
    return Visit(request.app.state.gateway, request.scope["caller"], request)


Visiting = Annotated[Visit, Depends(_visit)]


async def _owned_agent(visit: Visiting, agent_id: str) -> Agent:
    return await visit.agent(agent_id)


OwnedAgent = Annotated[Agent, Depends(_owned_agent)]


def new_router(tag: str, prefix: str = "/v1") -> APIRouter:
    """Its routes get JSON bodies whose text is safe to store."""
    return APIRouter(prefix=prefix, tags=[tag], route_class=CleanRoute)
