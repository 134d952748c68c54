"""What `souveraine migrate` sends another server's answers to. Every call is safe to repeat."""

import re
from typing import Annotated

from pydantic import Field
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
from souveraine_gateway.context import OwnedAgent, Visit, Visiting, new_router
from souveraine_gateway.moving.agent_file import AgentFile, Entry
from souveraine_gateway.moving.listed_messages import ListedMessage, regrouped
from souveraine_gateway.moving.planning import Choices, plan_import
from souveraine_gateway.moving.shipment import install
from souveraine_gateway.moving.transcripts import transcript_of
from souveraine_gateway.routes.archives import ArchivedPassage, NewArchive
from souveraine_gateway.shelves import archive_shelf, shelves_of
from souveraine_gateway.wire.agent_bodies import NewAgent
from souveraine_gateway.wire.common import Body, Json, Moment, Name

router = new_router("migration", "/v1/migration")

_STAND_IN_IDS = 50


class SourceConversation(Entry):
    id: Name
    agent_id: str = ""
    summary: str | None = None
    description: str | None = None
    archived: bool = False
    created_at: Moment | None = None
    in_context_message_ids: list[str] | None = None


class MessageBatch(Body):
    conversation: SourceConversation
    messages: Annotated[list[ListedMessage], Field(max_length=20_000)]


class SourcePassage(ArchivedPassage):
    id: Annotated[str, Field(pattern=r"^passage-[A-Za-z0-9-]{1,100}$")]


class SourceArchive(NewArchive):
    id: Annotated[str, Field(pattern=r"^archive-[A-Za-z0-9-]{1,100}$")]


class PassageBatch(Body):
    passages: Annotated[list[SourcePassage], Field(max_length=500)]
    archive: SourceArchive | None = None


@router.post("/definitions")
async def copy_definitions(
    visit: Visiting, file: AgentFile, model: Name | None = None, dry_run: bool = False
) -> Json:
    """An agent file whose ids are the other server's. Agents that were copied before are left as they are."""
    places = [await _place_of(visit, entry.id) for entry in file.agents]
    file.agents = [entry for entry, (_, is_new) in zip(file.agents, places, strict=True) if is_new]
    new_ids = [agent_id for agent_id, is_new in places if is_new]
    notes = []
    if new_ids or not places:
        shipment = await plan_import(visit, file, new_ids, Choices(model, join_changed_blocks=True))
        notes = shipment.notes
        if not dry_run:
            await install(visit, shipment)
    return {"agent_ids": [agent_id for agent_id, _ in places], "new_agent_ids": new_ids, "notes": notes}


@router.post("/agents/{agent_id}/messages")
async def copy_messages(visit: Visiting, agent: OwnedAgent, body: MessageBatch) -> Json:
    """Adds those that the conversation lacks. A call and its result must come in the same batch."""
    source = body.conversation
    conversation = _copy_of(agent, source)
    marks = source.in_context_message_ids
    # The source may be this very server under another name.
    own = await visit.gateway.store.read(imports.stored_ids, conversation.id, [m.id for m in body.messages])
    entries = [entry for entry in regrouped(body.messages) if entry.id not in own]
    transcript = transcript_of(conversation, entries, marks, packed=True)
    added = await visit.gateway.store.write(_add_between_turns, transcript)
    await visit.gateway.bus.wake(agent.id, [JOURNAL.name])
    return {"conversation_id": conversation.id, "added": added}


@router.post("/agents/{agent_id}/passages")
async def copy_passages(visit: Visiting, agent: OwnedAgent, body: PassageBatch) -> Json:
    """With an `archive` they go into its copy, which is made if need be, and which the agent then holds."""
    shelf = shelves_of(visit, agent)[0]
    if body.archive:
        shelf = archive_shelf(visit, await visit.gateway.store.write(_hold_copy, agent, body.archive))
    passages = [source.passage() for source in body.passages]
    for passage, source in zip(passages, body.passages, strict=True):
        passage.id = source.id
    if passages:
        await shelf.add(passages, derived_id("migration", *(passage.id for passage in passages)))
    return {"passage_ids": [passage.id for passage in passages]}


async def _place_of(visit: Visit, source_id: str) -> tuple[str, bool]:
    """The agent's id here, and whether it is new. It keeps its id unless another agent has or had it."""
    user_id, store = visit.caller.user_id, visit.gateway.store
    ids = [*filter(None, [NewAgent.model_validate({"id": source_id}).id])]
    ids += [derived_id("agent", user_id, source_id, str(number)) for number in range(_STAND_IN_IDS)]
    if copied := await store.read(imports.owned_agents, user_id, ids):
        return min(copied, key=ids.index), False
    used = await store.read(imports.used_ids, ids)
    if free := [each for each in ids if each not in used]:
        return free[0], True
    raise Conflict(f"{source_id} has been copied and deleted too often; export it and import the file")


def _copy_of(agent: Agent, source: SourceConversation) -> Conversation:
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


def _hold_copy(connection: Connection, agent: Agent, source: SourceArchive) -> str:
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
