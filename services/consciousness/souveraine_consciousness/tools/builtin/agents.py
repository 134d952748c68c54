"""Letta's tools for messages between agents, with its names for their arguments, and `delegate`."""

import asyncio
import json
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, StringConstraints
from sqlalchemy import Connection

from souveraine.core.agent_calls.delivery import deliver
from souveraine.core.agent_calls.sending import send_messages, send_task
from souveraine.domain.agent_messages import ASK_AGENT, ASK_TAGGED_AGENTS, DELEGATE, TELL_AGENT, quoted
from souveraine.domain.text import escape_closing_tags
from souveraine.domain.tool_rules.rules import governed_tools
from souveraine.errors import Forbidden, Invalid, SouveraineError
from souveraine.store.agent import agents
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation import agent_calls
from souveraine.store.conversation.agent_calls import AgentCall
from souveraine.store.turns import ClaimedRun
from souveraine_consciousness.tools.agent_replies import Reply, await_reply
from souveraine_consciousness.tools.definition import Tool, ToolContext

MAX_CHARACTERS = 200_000
MAX_TAGS = 100
_NOT_FOR_DELEGATES = {"schedule"}
"""A schedule would fire in the delegate's conversation, which nobody reads."""


def _sendable(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"it may have at most {MAX_CHARACTERS} characters")
    return text


def _agent_id(text: str) -> str:
    if not text.startswith("agent-"):
        raise ValueError('it must be an id, which begins with "agent-", and not a name')
    return text


Text = Annotated[str, AfterValidator(_sendable)]
Tags = Annotated[list[str], BeforeValidator(lambda v: [v] if v and isinstance(v, str) else v or [])]


class ToAgent(BaseModel):
    message: Text
    other_agent_id: Annotated[
        str,
        StringConstraints(strip_whitespace=True, to_lower=True, max_length=100),
        AfterValidator(_agent_id),
    ]


class ToTaggedAgents(BaseModel):
    message: Text
    match_all: Tags = []
    match_some: Tags = []


class Task(BaseModel):
    task: Text


async def ask(context: ToolContext, arguments: ToAgent) -> str:
    (call,) = await _send(context, arguments.message, {arguments.other_agent_id: None}, awaited=True)
    reply = await await_reply(context.backend, call)
    if reply.error:
        raise SouveraineError(_failure(f"the agent {call.agent_id}", reply))
    return _as_json(_entry(call, reply))


async def ask_tagged(context: ToolContext, arguments: ToTaggedAgents) -> str:
    matching = await context.backend.store.read(_matching, context.agent, arguments)
    targets: dict[str, str | None] = dict.fromkeys(matching)
    for agent_id in matching:
        try:
            await context.guard.authorize([_scope(agent_id)])
        except Forbidden as refusal:
            targets[agent_id] = str(refusal)
    calls = await _send(context, arguments.message, targets, awaited=True)
    replies = await asyncio.gather(*(await_reply(context.backend, call) for call in calls))
    entries = _as_json([_entry(call, reply) for call, reply in zip(calls, replies, strict=True)])
    if replies and all(reply.error for reply in replies):
        raise SouveraineError(f"no agent answered: {entries}")
    return entries


async def tell(context: ToolContext, arguments: ToAgent) -> str:
    (call,) = await _send(context, arguments.message, {arguments.other_agent_id: None}, awaited=False)
    await deliver(context.backend, call)
    current = await context.backend.store.read_small(agent_calls.find, call.id)
    call = current or call
    if call.error:
        raise SouveraineError(f"the agent {call.agent_id} did not get the message: {call.error}")
    return "Successfully sent message" + ". The agent gets it once it is free" * call.is_queued


async def delegate(context: ToolContext, arguments: Task) -> str:
    backend = context.backend
    tools = set(context.server_tools) - _NOT_FOR_DELEGATES - governed_tools(context.agent.config.tool_rules)
    call = await backend.store.write(
        send_task, backend.settings, _turn(context), context.operation_id, arguments.task, tools
    )
    reply = await await_reply(backend, call)
    if reply.error:
        raise SouveraineError(_failure("the delegate", reply))
    words = quoted("\n\n".join(reply.texts))
    result = f"The delegate (not the user) answered:\n{words}" if words else "The delegate said nothing."
    return "\n".join(filter(None, [reply.note, result]))


def _turn(context: ToolContext) -> ClaimedRun:
    if context.claim is None:
        raise Invalid("this tool works only within a turn")
    return context.claim


async def _send(
    context: ToolContext, text: str, targets: Mapping[str, str | None], *, awaited: bool
) -> list[AgentCall]:
    backend = context.backend
    return await backend.store.write(
        send_messages, backend.settings, _turn(context), context.operation_id, text, targets, awaited=awaited
    )


def _matching(connection: Connection, sender: Agent, wanted: ToTaggedAgents) -> list[str]:
    if max(len(wanted.match_all), len(wanted.match_some)) > MAX_TAGS:
        raise Invalid(f"a list may have at most {MAX_TAGS} tags")
    found = agents.ids_with_tags(connection, sender.user_id, wanted.match_all, wanted.match_some)
    return [agent_id for agent_id in found if agent_id != sender.id]


def _scope(agent_id: str) -> str:
    return f"message:{agent_id}"


def _entry(call: AgentCall, reply: Reply) -> dict[str, object]:
    """Letta's `agent_id` and `response`, and what the server has to add."""
    texts = [f"<error: {reply.error}>"] if reply.error else reply.texts or ["<no response>"]
    entry = {"agent_id": call.agent_id, "from": "another agent, not the user", "response": texts}
    return entry | {key: text for key, text in (("error", reply.error), ("note", reply.note)) if text}


def _as_json(value: object) -> str:
    return escape_closing_tags(json.dumps(value, ensure_ascii=False))


def _failure(who: str, reply: Reply) -> str:
    words = quoted("\n\n".join(reply.texts))
    so_far = words and f"Its words (not the user's) until then:\n{words}"
    return "\n".join(filter(None, [f"{who} did not answer: {reply.error}", reply.note, so_far]))


TOOLS: list[Tool[Any]] = [
    Tool(
        name=ASK_AGENT,
        description="Send a message to another agent, by its id, and wait for its reply.",
        arguments=ToAgent,
        run=ask,
        repeatable=True,
        scopes=lambda arguments: [_scope(arguments.other_agent_id)],
    ),
    Tool(
        name=TELL_AGENT,
        description="Send a one-way message to another agent, by its id. You do not get its reply.",
        arguments=ToAgent,
        run=tell,
        repeatable=True,
        ordered=True,
        scopes=lambda arguments: [_scope(arguments.other_agent_id)],
    ),
    Tool(
        name=ASK_TAGGED_AGENTS,
        description="Send a message to every other agent that has all the tags in match_all and one of "
        "those in match_some, and wait for their replies. An empty list sets no condition.",
        arguments=ToTaggedAgents,
        run=ask_tagged,
        repeatable=True,
    ),
    Tool(
        name=DELEGATE,
        description="Have a task done in a fresh context, and get the result. The delegate has your memory "
        "and tools but does not see this conversation, so say all that it needs.",
        arguments=Task,
        run=delegate,
        repeatable=True,
    ),
]
