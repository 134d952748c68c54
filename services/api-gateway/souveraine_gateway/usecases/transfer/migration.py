"""Copying agents from another Letta server, piece by piece. Every call is safe to repeat."""

import asyncio
import re

from sqlalchemy import Connection

from souveraine.domain.ids import derived_id
from souveraine.domain.passes import JOURNAL
from souveraine.errors import Conflict
from souveraine.store.admin import imports
from souveraine.store.admin.imports import Transcript
from souveraine.store.agent import agents, archives
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.archives import Archive
from souveraine.store.conversation import conversations, runs
from souveraine.store.conversation.conversations import Conversation
from souveraine_gateway.schemas.agent_file import AgentFile
from souveraine_gateway.schemas.agents import NewAgent
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.listed_messages import regrouped
from souveraine_gateway.schemas.migration import MessageBatch, PassageBatch, SourceArchive, SourceConversation
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.passages import archive_store, own_store
from souveraine_gateway.usecases.transfer.installer import install
from souveraine_gateway.usecases.transfer.planner import ImportOptions, plan_import
from souveraine_gateway.usecases.transfer.transcripts import transcript_of

_SUBSTITUTE_IDS = 50


async def copy_definitions(
    context: RequestContext, file: AgentFile, model: str | None, *, dry_run: bool
) -> Json:
    """Imports the file's agents, except those that were copied before."""
    places = [await _local_id(context, entry.id) for entry in file.agents]
    file.agents = [entry for entry, (_, is_new) in zip(file.agents, places, strict=True) if is_new]
    new_ids = [agent_id for agent_id, is_new in places if is_new]
    notes = []
    if new_ids or not places:
        plan = await plan_import(context, file, new_ids, ImportOptions(model, join_changed_blocks=True))
        notes = plan.notes
        if not dry_run:
            await install(context, plan)
    return {"agent_ids": [agent_id for agent_id, _ in places], "new_agent_ids": new_ids, "notes": notes}


async def copy_messages(context: RequestContext, agent: Agent, body: MessageBatch) -> Json:
    """Adds the messages that the conversation's copy lacks."""
    source = body.conversation
    conversation = _conversation_copy(agent, source)
    marks = source.in_context_message_ids
    store, added = context.gateway.store, 0
    # The source may be this very server under another name.
    own = await store.read(imports.stored_ids, conversation.id, [m.id for m in body.messages])
    transcript = await asyncio.to_thread(
        lambda: transcript_of(
            conversation,
            (each for each in regrouped(body.messages) if each.id not in own),
            marks,
            packed=True,
        )
    )
    for piece in transcript.in_pieces():
        added += await store.write_bulk(_add_between_turns, piece)
    await context.gateway.bus.wake(agent.id, [JOURNAL.name])
    return {"conversation_id": conversation.id, "added": added}


async def copy_passages(context: RequestContext, agent: Agent, body: PassageBatch) -> Json:
    """Adds passages, with their ids, to the agent's memory or to the copy of their archive."""
    store = own_store(context, agent)
    if body.archive:
        store = archive_store(
            context, await context.gateway.store.write(_attach_archive_copy, agent, body.archive)
        )
    passages = [source.passage() for source in body.passages]
    for passage, source in zip(passages, body.passages, strict=True):
        passage.id = source.id
    if passages:
        await store.add(passages, derived_id("migration", *(passage.id for passage in passages)))
    return {"passage_ids": [passage.id for passage in passages]}


async def _local_id(context: RequestContext, source_id: str) -> tuple[str, bool]:
    """The agent's id here, and whether it is new. It keeps its id unless another agent has or had it."""
    user_id, store = context.caller.user_id, context.gateway.store
    ids = [*filter(None, [NewAgent.model_validate({"id": source_id}).id])]
    ids += [derived_id("agent", user_id, source_id, str(number)) for number in range(_SUBSTITUTE_IDS)]
    if copied := await store.read(imports.owned_agents, user_id, ids):
        return min(copied, key=ids.index), False
    used = await store.read(imports.used_ids, ids)
    if free := [each for each in ids if each not in used]:
        return free[0], True
    raise Conflict(f"{source_id} has been copied and deleted too often; export it and import the file")


def _conversation_copy(agent: Agent, source: SourceConversation) -> Conversation:
    if source.id == "default":
        return Conversation(conversations.default_conversation_id(agent.id), agent.id, is_default=True)
    keeps_id = source.agent_id == agent.id and re.fullmatch(r"conv-[0-9a-f-]{36}", source.id)
    created_at = source.created_at.timestamp() if source.created_at else agent.created_at
    return Conversation(
        source.id if keeps_id else derived_id("conv", agent.id, source.id),
        agent.id,
        title=source.summary,
        description=source.description,
        created_at=created_at,
        archived_at=created_at if source.archived else None,
    )


def _attach_archive_copy(connection: Connection, agent: Agent, source: SourceArchive) -> str:
    """The copy's id, which is the source's unless another user's archive has that."""
    agents.lock_agent(connection, agent.id)
    archive_id = source.id
    if archives.owner_of(connection, archive_id) not in (None, agent.user_id):
        archive_id = derived_id("archive", agent.user_id, source.id)
    if archives.owner_of(connection, archive_id) is None:
        archives.add(connection, Archive(archive_id, agent.user_id, source.name, source.description))
    if archive_id not in agent.config.archives:
        archives.set_attached(connection, agent.id, archive_id, attached=True)
    return archive_id


def _add_between_turns(connection: Connection, transcript: Transcript) -> int:
    conversation = transcript.conversation
    agents.lock_agent(connection, conversation.agent_id)
    added = imports.add_transcript(connection, transcript)
    waiting = conversations.get_conversation(connection, conversation.id).waiting_until
    if added and (waiting or runs.active_run(connection, conversation.id)):
        raise Conflict(f"the conversation {conversation.id} is in the middle of a turn; migrate again later")
    return added
