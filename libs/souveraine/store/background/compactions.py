"""Compactions: the requests for one, and the drafts that are planned but not yet applied."""

import time

from pydantic import BaseModel, Field
from sqlalchemy import JSON, Column, Connection, Table, Text, delete, func, insert, select, update

from souveraine.domain.facts.statements import Source, Statement
from souveraine.domain.ids import derived_id
from souveraine.domain.messages import new_message
from souveraine.domain.passes import ARCHIVIST
from souveraine.errors import Conflict
from souveraine.settings.flags import Strategy
from souveraine.store.agent import tasks
from souveraine.store.agent.agents import CompactionChoices, lock_agent
from souveraine.store.background import fact_jobs, pass_failures
from souveraine.store.conversation import history
from souveraine.store.conversation.conversations import Conversation, get_conversation, update_conversation
from souveraine.store.db.engine import upsert
from souveraine.store.db.schema import belongs_to, metadata, required
from souveraine.v1.messages_pb2 import ROLE_SUMMARY

AWAITING_APPROVAL = "The agent is waiting for approval of tool calls. Answer them, or cancel, then compact."
ANSWER_KEPT_SECONDS = 3600
"""How long an outcome is kept, for a route to read it and a repeated tool call to find it."""

compaction_requests = Table(
    "compaction_requests",
    metadata,
    Column("id", Text, primary_key=True),
    belongs_to("conversations", "conversation_id", index=True),
    # Null until the pass has answered.
    Column("outcome", JSON(none_as_null=True)),
)

compaction_drafts = Table(
    "compaction_drafts",
    metadata,
    belongs_to("conversations", "conversation_id", primary_key=True),
    required("draft", JSON),
)


class CompactionOrder(BaseModel):
    """What a compaction task asks for. An unset field follows the agent's settings."""

    request_id: str | None = None
    """Set if someone asked. Without it, the pass acts only if the pressure is over the threshold."""
    strategy: Strategy | None = None
    evict_share: float | None = None
    choices: CompactionChoices = Field(default_factory=CompactionChoices)


class CompactionOutcome(BaseModel):
    summary: str = ""
    messages_before: int = 0
    messages_after: int = 0
    error: str | None = None


class CompactionDraft(BaseModel):
    """All that a compaction will do. It is stored before any of it is done, so a crash changes none of it."""

    number: int
    """One of the agent's numbers, which names the synthesis and its writes."""
    order: CompactionOrder
    made_at: float
    pressure: float
    replaces: str | None
    """The summary that the conversation had."""
    evicted: list[str]
    shortened: dict[str, str]
    unfinished: bool
    """Whether the backlog is more than one pass takes."""
    summary: str = ""
    sources: dict[int, Source] | None = None
    """The messages that statements may name, by their numbers in the pieces. None in a draft of format 1."""
    statements: list[Statement] = Field(default_factory=list)
    facts: list[str] = Field(default_factory=list)
    """The statements of a draft of format 1, whose pieces have no numbers."""
    unread: list[tuple[str, int]] = Field(default_factory=list)
    """The pieces that `summary` has yet to take in, each with how often it has been halved."""
    strategy: Strategy | None = None
    summary_tokens: int = 0

    def id_for(self, prefix: str, conversation_id: str) -> str:
        """The id of the summary or its notice. Only the prefix differs, so a stream can name the message."""
        return derived_id(prefix, conversation_id, str(self.number))


def queue(connection: Connection, agent_id: str, conversation_id: str, order: CompactionOrder) -> list[str]:
    details = order.model_dump(exclude_none=True)
    return tasks.queue(connection, agent_id, conversation_id, [ARCHIVIST.name], details=details)


def request(connection: Connection, agent_id: str, conversation_id: str, order: CompactionOrder) -> list[str]:
    """Queues a compaction unless its request id is known. Returns the passes to wake."""
    lock_agent(connection, agent_id)
    if get_conversation(connection, conversation_id).waiting_until is not None:
        raise Conflict(AWAITING_APPROVAL)
    _drop_old_requests(connection, conversation_id)
    adding = upsert(connection, compaction_requests).on_conflict_do_nothing()
    row = {"id": order.request_id, "conversation_id": conversation_id}
    if not connection.scalar(adding.returning(compaction_requests.c.id), row):
        return []
    pass_failures.resume(connection, agent_id, ARCHIVIST.name)
    return queue(connection, agent_id, conversation_id, order)


def save_outcome(connection: Connection, order: CompactionOrder, outcome: CompactionOutcome) -> None:
    asked = update(compaction_requests).where(compaction_requests.c.id == order.request_id)
    connection.execute(asked.values(outcome=outcome.model_dump() | {"answered_at": time.time()}))


def outcome_of(connection: Connection, conversation_id: str, request_id: str) -> CompactionOutcome | None:
    get_conversation(connection, conversation_id)
    found = connection.scalar(
        select(compaction_requests.c.outcome).where(compaction_requests.c.id == request_id)
    )
    return None if found is None else CompactionOutcome.model_validate(found)


def save_draft(
    connection: Connection, lease: tasks.PassLease, conversation_id: str, draft: CompactionDraft
) -> None:
    tasks.update_pass(connection, lease)
    get_conversation(connection, conversation_id)
    _drop_draft(connection, conversation_id)
    row = {"conversation_id": conversation_id, "draft": draft.model_dump()}
    connection.execute(insert(compaction_drafts), row)


def load_draft(connection: Connection, conversation: Conversation) -> CompactionDraft | None:
    """The conversation's stored draft. None if there is none, or the context has changed since."""
    query = select(compaction_drafts.c.draft).where(compaction_drafts.c.conversation_id == conversation.id)
    if (found := connection.scalar(query)) is None:
        return None
    draft = CompactionDraft.model_validate(found)
    return draft if _still_fits(connection, conversation, draft) else None


def apply(connection: Connection, conversation_id: str, draft: CompactionDraft) -> None:
    """Applies a draft. It touches only the messages that the draft names, so newer ones stay.

    Its statements are queued for the `facts` pass.
    """
    conversation = get_conversation(connection, conversation_id)
    if conversation.waiting_until is not None:
        raise Conflict(AWAITING_APPROVAL)
    if not _still_fits(connection, conversation, draft):
        raise Conflict("The context changed while it was being compacted. Ask again.")
    history.take_out_of_context(connection, draft.evicted)
    for message_id, text in draft.shortened.items():
        message = history.get_message(connection, message_id)
        message.shortened = text
        history.update_message(connection, message)
    if draft.summary:
        summary = new_message(ROLE_SUMMARY, draft.summary)
        summary.id = draft.id_for("message", conversation_id)
        history.append(connection, conversation.agent_id, conversation_id, [summary])
        update_conversation(connection, conversation_id, summary_message_id=summary.id)
    if (draft.summary or draft.statements or draft.facts) and not conversation.isolated_blocks:
        statements = [*_unnumbered_statements(connection, draft), *draft.statements]
        fact_jobs.queue_statements(connection, conversation.agent_id, statements)
    _drop_draft(connection, conversation_id)


def _unnumbered_statements(connection: Connection, draft: CompactionDraft) -> list[Statement]:
    """They count as old as the oldest message that leaves, so they overrule nothing that may be newer."""
    if not draft.facts:
        return []
    oldest = Source.of(history.get_message(connection, draft.evicted[0]))
    return [Statement(text=text, source=oldest, exact=False) for text in draft.facts]


def _still_fits(connection: Connection, conversation: Conversation, draft: CompactionDraft) -> bool:
    planned = [*draft.evicted, *draft.shortened]
    return conversation.summary_message_id == draft.replaces and history.all_in_context(connection, planned)


def _drop_old_requests(connection: Connection, conversation_id: str) -> None:
    row = compaction_requests.c
    old = func.coalesce(row.outcome["answered_at"].as_float(), 0) < time.time() - ANSWER_KEPT_SECONDS
    answered = (row.conversation_id == conversation_id, row.outcome.is_not(None))
    connection.execute(delete(compaction_requests).where(*answered, old))


def _drop_draft(connection: Connection, conversation_id: str) -> None:
    connection.execute(
        delete(compaction_drafts).where(compaction_drafts.c.conversation_id == conversation_id)
    )
