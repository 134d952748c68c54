"""Fills a store with many rows at once, for tests and benchmarks of lists. Their agents have no memory."""

import time

from sqlalchemy import insert

from souveraine.domain.ids import new_id
from souveraine.store.agent import agents
from souveraine.store.agent.agents import Agent, AgentConfig
from souveraine.store.conversation import conversations, history
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.db import schema
from souveraine.v1.memfs_pb2 import CreateAgentRequest
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_USER, Message, Part


def add_user(connection):
    user_id = new_id("user")
    connection.execute(insert(schema.users), {"id": user_id, "name": user_id, "created_at": time.time()})
    return user_id


def add_agent(connection, user_id, name="filler", **config):
    agent = Agent(new_id("agent"), user_id, name, config=AgentConfig(**config))
    agents.begin_creation(connection, agent, CreateAgentRequest())
    agents.finish_creation(connection, agent.id, bytes(32))
    return agent


def add_chats(connection, agent_id, count, turns=1):
    """Conversations of finished runs, each with a question and its answer. Returns their ids."""
    ids = [new_id("conv") for _ in range(count)]
    for conversation_id in ids:
        conversations.create_conversation(connection, Conversation(conversation_id, agent_id))
        add_turns(connection, agent_id, conversation_id, turns)
    return ids


def add_turns(connection, agent_id, conversation_id, count):
    run_ids = [new_id("run") for _ in range(count)]
    said = [
        Message(
            id=new_id("message"),
            role=role,
            content=[Part(text="Hello.")],
            run_id=run_id,
            created_at=time.time(),
        )
        for run_id in run_ids
        for role in (ROLE_USER, ROLE_ASSISTANT)
    ]
    first = history.append(connection, agent_id, conversation_id, said)
    same = {"agent_id": agent_id, "conversation_id": conversation_id, "status": "completed", "request": {}}
    same |= {"claims": 1, "lease_until": 0, "stop_reason": "end_turn", "completed_at": time.time()}
    rows = [
        {
            "id": run_id,
            "first_number": at,
            "first_output": at + 1,
            "last_number": at + 1,
            "created_at": time.time(),
        }
        for at, run_id in zip(range(first, first + len(said), 2), run_ids, strict=True)
    ]
    connection.execute(insert(schema.runs), [same | row for row in rows])
