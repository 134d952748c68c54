"""Reading a conversation as a person does: a stretch of it, what can be done next, and what was recalled."""

from sqlalchemy import Connection

from souveraine.core.facts import load_book
from souveraine.core.search import quotable
from souveraine.domain.facts.lines import Fact
from souveraine.domain.recalled import Recollection, recollections
from souveraine.errors import NotFound
from souveraine.store import transcripts, turns
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation import conversations, failed_runs, history, revisions
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.runs import Run
from souveraine.store.documents import documents
from souveraine.v1.messages_pb2 import LEFT_OUT_WITHDRAWN, Message
from souveraine_gateway.schemas.common import Json, date
from souveraine_gateway.schemas.messages import role_name
from souveraine_gateway.schemas.runs import shown_conversation_id
from souveraine_gateway.schemas.transcripts import TranscriptQuery, items_json
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.conversation_list import summary_json


async def read_transcript(
    context: RequestContext, agent: Agent, conversation: Conversation, query: TranscriptQuery
) -> Json:
    def read(connection: Connection) -> Json:
        # The run comes first, so that one which is told as ended has all its messages here.
        run = revisions.last_run(connection, conversation.id)
        current = conversations.get_conversation(connection, conversation.id)
        at = history.find_message(connection, query.at) if query.at else None
        if at is not None and at.conversation_id != current.id:
            at = None
        stretch = transcripts.read_stretch(connection, current, at, query.older, query.newer)
        waiting = turns.waiting_calls(connection, current)
        exchange = revisions.last_exchange(connection, current.id)
        return {
            "conversation": summary_json(connection, current),
            "items": items_json(agent.id, stretch, whispering=agent.flags(context.settings).inbox_enabled),
            "has_older": stretch.has_older,
            "has_newer": stretch.has_newer,
            "found": not query.at or (at is not None and at.left_out != LEFT_OUT_WITHDRAWN),
            "last_run": run and {"id": run.id, "active": run.active, "again": _way_again(connection, run)},
            "waiting_calls": [call.id for call in waiting[1]] if waiting else [],
            "replaceable_message_id": exchange[0].id if exchange else None,
        }

    return await context.gateway.store.read(read)


def _way_again(connection: Connection, run: Run) -> str | None:
    """The last part of the route that tries the run again."""
    if failed_runs.is_retryable(connection, run):
        return "retry"
    return "regenerate" if revisions.can_answer_again(connection, run) else None


async def list_recalled(context: RequestContext, message: Message) -> list[Json]:
    """What the model was reminded of with this message, each with its source if that is still there."""
    agent, _ = await context.conversation(message.conversation_id)
    if not (recalled := recollections(message)):
        return []
    facts = [fact for fact in (await load_book(context.gateway, agent)).facts if fact.status != "suggested"]

    def read(connection: Connection) -> list[Json]:
        return [
            {"text": each.text, "is_neighbour": each.is_neighbour, "facts": _facts_in(each, facts)}
            | _source(connection, agent, each)
            for each in recalled
        ]

    return await context.gateway.store.read(read)


def _facts_in(recalled: Recollection, facts: list[Fact]) -> list[Json]:
    found = {
        fact.id: {"id": fact.id, "text": fact.text, "status": fact.status}
        for fact in facts
        if recalled.source_id in fact.record.sources
        or (not recalled.source_id and quotable(fact.text) in recalled.text)
    }
    return list(found.values())


def _source(connection: Connection, agent: Agent, recalled: Recollection) -> Json:
    source_id, heading = recalled.source_id, recalled.heading
    if heading.startswith("document "):
        document = documents.with_ids(connection, {source_id}).get(source_id)
        place = {"file_id": document.id, "folder_id": document.folder_id} if document else {}
        return {"kind": "document", "name": heading.removeprefix("document "), **place}
    if heading.endswith(".md"):
        return {"kind": "file", "path": heading}
    if heading == "outdated":
        return {"kind": "correction"}
    if heading.endswith(" archived"):
        return {"kind": "passage", "passage_id": source_id or None}
    try:
        said = history.get_message(connection, source_id)
        if conversations.get_conversation(connection, said.conversation_id).agent_id != agent.id:
            return {"kind": "message"}
    except NotFound:
        return {"kind": "message"}
    return {
        "kind": "message",
        "message_id": said.id,
        "conversation_id": shown_conversation_id(agent.id, said.conversation_id),
        "role": role_name(said),
        "date": date(said.created_at),
    }
