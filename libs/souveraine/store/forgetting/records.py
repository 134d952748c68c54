"""Cleans every table but `messages` that can hold what was said: titles, runs, and the passes' work."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, delete, select, update

from souveraine.domain.passes import FACTS
from souveraine.domain.scrubber import PLACEHOLDER, Scrubber
from souveraine.store.agent import identities
from souveraine.store.agent.agents import tags_of
from souveraine.store.agent.tasks import REDONE
from souveraine.store.background.belief_jobs import belief_answers, ingest_jobs
from souveraine.store.background.compactions import compaction_drafts, compaction_requests
from souveraine.store.background.notices import notices
from souveraine.store.background.pass_notes import pass_notes
from souveraine.store.background.thoughts import thoughts
from souveraine.store.background.whispers import whispers
from souveraine.store.channels.inbox import channel_inbox
from souveraine.store.channels.outbox import outbox
from souveraine.store.conversation.agent_calls import agent_calls
from souveraine.store.conversation.call_answers import call_answers
from souveraine.store.conversation.queued_messages import queued_messages
from souveraine.store.conversation.step_feedback import step_feedback
from souveraine.store.db.schema import agents, conversations, messages, passes, runs, tasks
from souveraine.store.imports.jobs import imports
from souveraine.store.policy.constitutions import constitutions
from souveraine.v1.events_pb2 import Notice

_PLANS = ("plan", "draft")
_MESSAGE_ID = re.compile(r"message-[\w-]+")

Row = dict[str, Any]


class RecordCleaner:
    """One sweep over an agent's rows. `changed_messages` are those that the same forgetting rewrites."""

    def __init__(
        self,
        agent_id: str,
        scrubber: Scrubber,
        changed_messages: Collection[str],
        changed_conversations: Collection[str],
        spared_pass: str = "",
    ) -> None:
        self._agent_id = agent_id
        self._scrubber = scrubber
        self._messages = {*changed_messages, *scrubber.message_ids}
        self._conversations = changed_conversations
        self._spared_pass = spared_pass

    def run(self, connection: Connection, *, dry_run: bool) -> dict[str, int]:
        """Returns how many rows it changed or deleted, by table."""
        counts: Counter[str] = Counter()
        for table, names, clean in self._rules():
            keys = list(table.primary_key)
            query = select(*keys, *(table.c[name] for name in names)).where(self._own(table))
            for found in connection.execute(query).mappings().all():
                row = dict(found)
                if (new := clean(row)) is not None and row | new == row:
                    continue
                counts[table.name] += 1
                if not dry_run:
                    change = delete(table) if new is None else update(table).values(new)
                    connection.execute(change.where(*(key == row[key.name] for key in keys)))
        if counts[tasks.name] and not dry_run:
            self._renew_operation_ids(connection)
        return dict(+counts)

    def _rules(self) -> list[tuple[Table, tuple[str, ...], Callable[[Row], Row | None]]]:
        """Each table's columns to read, and what gives their new values, or None to delete the row."""

        def strings(table: Table, *names: str) -> tuple[Table, tuple[str, ...], Callable[[Row], Row]]:
            clean = partial(self._scrubber.clean_strings, quoting=table is not ingest_jobs)
            return table, names, lambda row: {name: clean(row[name]) for name in names}

        return [
            strings(conversations, "title", "description"),
            strings(runs, "request", "error"),
            strings(agent_calls, "text", "request", "error"),
            strings(step_feedback, "tags"),
            strings(passes, "last_error", "last_set_aside"),
            strings(channel_inbox, "text", "file_name"),
            strings(queued_messages, "inputs", "request", "refusal"),
            strings(call_answers, "answer"),
            strings(compaction_requests, "outcome"),
            strings(ingest_jobs, "source", "topics", "refusal", "error", "text"),
            strings(imports, "name", "report", "error"),
            (outbox, ("text", "message_ids", "parts_sent", "last_error"), self._delivery),
            (notices, ("body",), self._notice),
            (thoughts, ("content",), self._thought),
            strings(pass_notes, "text"),
            (whispers, ("text", "thought"), self._whisper),
            (tasks, ("details",), self._task),
            (compaction_drafts, ("draft",), self._compaction_draft),
            (belief_answers, ("answer",), lambda row: None if self._mentions(row) else {}),
        ]

    def _own(self, table: Table) -> ColumnElement[bool]:
        if table is agent_calls:
            return (table.c.agent_id == self._agent_id) | (table.c.sender_id == self._agent_id)
        if "agent_id" in table.c:
            return table.c.agent_id == self._agent_id
        own = select(conversations.c.id).where(conversations.c.agent_id == self._agent_id)
        if table is step_feedback:
            reply = select(messages.c.id).where(messages.c.id == table.c.message_id)
            return reply.where(messages.c.conversation_id.in_(own)).exists()
        return table.c.conversation_id.in_(own)

    def _mentions(self, value: Any) -> bool:
        if isinstance(value, dict | list):
            return any(map(self._mentions, value.values() if isinstance(value, dict) else value))
        return isinstance(value, str) and (
            self._scrubber.matches(value, quoting=True)
            or not self._messages.isdisjoint(_MESSAGE_ID.findall(value))
        )

    def _notice(self, row: Row) -> Row | None:
        notice = Notice.FromString(row["body"])
        kind = notice.WhichOneof("kind")
        said = [value for _, value in getattr(notice, kind).ListFields()] if kind else []
        return None if self._mentions(said) else {}

    def _delivery(self, row: Row) -> Row | None:
        """One that is partly sent goes whole, since its remaining parts would no longer line up."""
        cleaned = {
            name: self._scrubber.clean_strings(row[name], quoting=True) for name in ("text", "last_error")
        }
        is_spoilt = cleaned["text"] != row["text"] and (row["parts_sent"] or cleaned["text"] == PLACEHOLDER)
        return None if is_spoilt or self._scrubber.message_ids.intersection(row["message_ids"]) else cleaned

    def _thought(self, row: Row) -> Row:
        """The row stays, so that what is left of the thought in the inbox does not surface again."""
        content = self._scrubber.clean(row["content"], quoting=True)
        return {} if content == row["content"] else {"content": content, "heard": True}

    def _whisper(self, row: Row) -> Row | None:
        if row["message_id"] in self._scrubber.message_ids or self._mentions(row["text"]):
            return None
        return {"thought": self._scrubber.clean(row["thought"], quoting=True)}

    def _compaction_draft(self, row: Row) -> Row | None:
        return None if row["conversation_id"] in self._conversations or self._mentions(row["draft"]) else {}

    def _task(self, row: Row) -> Row:
        """A model may have put the text into words of its own, so its plan goes and it is asked again."""
        if row["pass_name"] == self._spared_pass:
            return {}
        details = dict(row["details"])
        # The plan of the `facts` pass is the only copy of its statements, and each names its message.
        for key in () if row["pass_name"] == FACTS.name else _PLANS:
            if key in details and (self._conversations or self._mentions(details[key])):
                del details[key]
                details[REDONE] = details.get(REDONE, 0) + 1
        return {"details": self._pruned(details)}

    def _pruned(self, value: Any) -> Any:
        """Without the items of its lists that mention what is forgotten."""
        if isinstance(value, dict):
            return {key: self._pruned(inner) for key, inner in value.items()}
        return [item for item in value if not self._mentions(item)] if isinstance(value, list) else value

    def _renew_operation_ids(self, connection: Connection) -> None:
        """A plan is kept with its first task and may write under a later one's id, which memfs has seen."""
        rows = connection.execute(select(tasks).where(self._own(tasks)).order_by(tasks.c.number)).all()
        highest: Counter[str] = Counter()
        for row in rows:
            if row.details.get(REDONE, 0) < highest[row.pass_name]:
                this = (self._own(tasks), tasks.c.pass_name == row.pass_name, tasks.c.number == row.number)
                details = row.details | {REDONE: highest[row.pass_name]}
                connection.execute(update(tasks).where(*this).values(details=details))
            highest[row.pass_name] = max(highest[row.pass_name], row.details.get(REDONE, 0))


def settings_that_match(connection: Connection, agent_id: str, scrubber: Scrubber) -> list[str]:
    """The names of the agent's settings that hold the text. A person wrote them, so they stay."""
    query = select(agents.c.name, agents.c.description, agents.c.config, constitutions.c.document)
    row = connection.execute(query.outerjoin_from(agents, constitutions).where(agents.c.id == agent_id)).one()
    values = {
        "name": row.name,
        "description": row.description,
        "tags": "\n".join(tags_of(connection, agent_id)),
        "system": row.config.get("instructions"),
        "metadata": json.dumps(row.config["client_data"]) if "client_data" in row.config else None,
        "compaction_settings": row.config.get("compaction", {}).get("prompt"),
        "tool_rules": "\n".join(
            json.dumps(rule, ensure_ascii=False) for rule in row.config.get("tool_rules", ())
        ),
        "constitution": row.document,
        "identities": "\n".join(
            json.dumps([each.identifier_key, each.name, each.properties], ensure_ascii=False)
            for each in identities.of_agent(connection, agent_id)
        ),
    }
    return [name for name, value in values.items() if value and scrubber.matches(value)]
