"""Runs: finding, retrying and cancelling them."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from souveraine.core import run_lifecycle
from souveraine.errors import NotFound
from souveraine.store import turns
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation import conversations, failed_runs, history, runs
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.runs import Run, RunFilter
from souveraine.store.db.paging import Page
from souveraine.v1.messages_pb2 import Message
from souveraine_gateway.schemas.common import MAX_PAGE, Json
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.turns import commit_run


async def find_run(
    context: RequestContext, conversation: Conversation, run_id: str | None = None, otid: str | None = None
) -> Run:
    """The conversation's run with this id, or the one that this otid started, or else its active one."""

    def find(connection: Connection) -> Run | None:
        sent = history.find_by_otid(connection, conversation.id, otid) if otid else None
        if wanted := run_id or (sent.run_id if sent is not None else None):
            return runs.get_run(connection, wanted)
        return None if otid else runs.active_run(connection, conversation.id)

    run = await context.gateway.store.read(find)
    if run is None or run.conversation_id != conversation.id:
        raise NotFound("No active runs found for this conversation.")
    return run


async def cancel_conversation(context: RequestContext, conversation: Conversation) -> dict[str, str]:
    return await run_lifecycle.cancel_conversation(context.gateway, context.caller, conversation)


async def cancel_agent(context: RequestContext, agent: Agent, run_ids: Sequence[str]) -> dict[str, str]:
    """Cancels the named runs, or all of the agent's if none is named. Returns each run's outcome."""

    def unfinished(connection: Connection) -> tuple[list[Run], list[Conversation]]:
        active = active_runs(connection, agent)
        waiting = [
            conversation
            for conversation in conversations.waiting_conversations(connection, agent.id)
            if (calls := turns.waiting_calls(connection, conversation))
            and (not run_ids or calls[0].run_id in run_ids)
        ]
        return [run for run in active if not run_ids or run.id in run_ids], waiting

    outcomes = await run_lifecycle.cancel(
        context.gateway, context.caller, *await context.gateway.store.read(unfinished)
    )
    return dict.fromkeys(run_ids, "not active") | outcomes


async def list_runs(context: RequestContext, wanted: RunFilter, page: Page) -> list[Run]:
    wanted = replace(wanted, project_id=context.project)
    if only := context.caller.agent_id:
        wanted = replace(wanted, agent_ids=[only] if only in (wanted.agent_ids or [only]) else [])
    return await context.gateway.store.read(runs.list_runs, context.caller.user_id, wanted, page)


async def retry_run(context: RequestContext, run_id: str) -> Run:
    """Starts a new run that goes on where the failed one stopped."""
    await context.run(run_id)

    def transaction(connection: Connection) -> tuple[Run, bool]:
        failed = runs.get_run(connection, run_id, context.caller.user_id)
        options: Json = failed.request.client_data | {"missed": []}
        request = context.within_limits(failed.request.model_copy(update={"client_data": options}))
        return run_lifecycle.retry_run(connection, context.settings, failed, request), True

    run, _ = await commit_run(context, transaction)
    return run


async def withdraw_run(context: RequestContext, run: Run) -> list[str]:
    """Takes back the input of a failed run. Returns the ids of its messages."""
    return await context.gateway.store.write(failed_runs.withdraw, run)


async def run_output(context: RequestContext, run: Run) -> list[Message]:
    return await context.gateway.store.read(runs.output_of, run)


def active_runs(connection: Connection, agent: Agent) -> list[Run]:
    return runs.list_runs(connection, agent.user_id, RunFilter([agent.id], active=True), Page(MAX_PAGE))
