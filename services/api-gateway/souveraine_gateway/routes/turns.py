"""Sending messages, attaching to a turn and cancelling it."""

from fastapi import Response
from sqlalchemy import Connection

from souveraine.core import runs as cancelling
from souveraine.errors import NotFound
from souveraine.store import turns
from souveraine.store.conversation import conversations, history, runs
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.runs import Run, RunFilter
from souveraine.store.db.paging import Page
from souveraine_gateway import sending
from souveraine_gateway.context import OwnedAgent, Visiting, new_router
from souveraine_gateway.wire.common import MAX_PAGE, Body
from souveraine_gateway.wire.inputs import AttachBody, SendBody

router = new_router("turns")


class CancelBody(Body):
    run_ids: list[str] | None = None


@router.post("/conversations/{conversation_id}/messages")
async def send_to_conversation(visit: Visiting, conversation_id: str, body: SendBody) -> Response:
    agent_id = body.agent_id or visit.request.query_params.get("agent_id")
    agent, conversation = await visit.conversation(conversation_id, agent_id)
    return await sending.send(visit, agent, conversation, body, streaming=body.streaming is not False)


@router.post("/agents/{agent_id}/messages")
async def send_to_agent(visit: Visiting, agent_id: str, body: SendBody) -> Response:
    agent, conversation = await sending.addressed(visit, agent_id, body)
    return await sending.send(visit, agent, conversation, body, streaming=bool(body.streaming))


@router.post("/agents/{agent_id}/messages/stream")
async def stream_to_agent(visit: Visiting, agent_id: str, body: SendBody) -> Response:
    return await send_to_agent(visit, agent_id, body.model_copy(update={"streaming": True}))


@router.post("/conversations/{conversation_id}/stream")
async def attach_to_conversation(
    visit: Visiting, conversation_id: str, body: AttachBody | None = None
) -> Response:
    """Attaches to a run. A body with `messages` or `input` is a send."""
    body = body or AttachBody()
    agent, conversation = await visit.conversation(conversation_id, body.agent_id)
    if body.inputs():
        return await sending.send(visit, agent, conversation, body, streaming=True)
    return await sending.attach(visit, await visit.gateway.store.read(_run_named, conversation, body), body)


@router.post("/conversations/{conversation_id}/cancel")
async def cancel_conversation(
    visit: Visiting, conversation_id: str, agent_id: str | None = None
) -> dict[str, str]:
    _, conversation = await visit.conversation(conversation_id, agent_id)
    return await cancelling.cancel_conversation(visit.gateway, visit.caller, conversation)


@router.post("/agents/{agent_id}/messages/cancel")
async def cancel_agent(visit: Visiting, agent: OwnedAgent, body: CancelBody | None = None) -> dict[str, str]:
    """Cancels the named runs, or all that the agent has under way in any conversation."""
    named = (body.run_ids if body else None) or []

    def unfinished(connection: Connection) -> tuple[list[Run], list[Conversation]]:
        active = runs.list_runs(connection, agent.user_id, RunFilter([agent.id], active=True), Page(MAX_PAGE))
        waiting = [
            conversation
            for conversation in conversations.waiting_conversations(connection, agent.id)
            if (calls := turns.waiting_calls(connection, conversation))
            and (not named or calls[0].run_id in named)
        ]
        return [run for run in active if not named or run.id in named], waiting

    outcomes = await cancelling.cancel(
        visit.gateway, visit.caller, *await visit.gateway.store.read(unfinished)
    )
    return dict.fromkeys(named, "not active") | outcomes


def _run_named(connection: Connection, conversation: Conversation, body: AttachBody) -> Run:
    sent = history.find_by_otid(connection, conversation.id, body.otid) if body.otid else None
    if run_id := body.run_id or (sent.run_id if sent is not None else None):
        run: Run | None = runs.get_run(connection, run_id)
    else:
        run = None if body.otid else runs.active_run(connection, conversation.id)
    if run is None or run.conversation_id != conversation.id:
        raise NotFound("No active runs found for this conversation.")
    return run
