"""Takes one thought from the inbox for the context note."""

from cachetools import LRUCache
from sqlalchemy import Connection

from souveraine.domain import inbox
from souveraine.domain.passes import INBOX
from souveraine.store import turns
from souveraine.store.agent import tasks
from souveraine.store.agent.agents import lock_agent
from souveraine.store.background import thoughts
from souveraine.store.background.notices import add_notices
from souveraine.store.conversation.runs import Run
from souveraine.v1.events_pb2 import Frame, Notice
from souveraine.v1.messages_pb2 import Message
from souveraine_consciousness.common.inbox.surfacing import notice_of, surface_next
from souveraine_consciousness.turn.context import TurnContext

_settled = LRUCache[str, str](10_000)
"""By agent, a version of sent.md whose thoughts the model has all seen. It saves a query per turn."""


async def surfaced_thought(turn: TurnContext, user_message: Message) -> str:
    """The thought that a pass has surfaced since the last turn, or else the next that waits."""
    # A thought is for the user, who does not hear a turn that an agent began.
    if not turn.flags.inbox_enabled or turn.claim.run.request.origin:
        return ""
    backend, run = turn.backend, turn.claim.run
    boxes = inbox.parse_inbox(turn.system_prompt.memory.files)
    waiting, sent = inbox.waiting_items(boxes), boxes[inbox.SENT]
    if not (waiting or sent.problem or (sent.items and _settled.get(run.agent_id) != sent.file.version)):
        return ""
    note, notices, passes = await backend.store.write(_take_thought, run, user_message, waiting)
    _settled[run.agent_id] = sent.file.version
    for notice in notices:
        await turn.frames.send(Frame(notice=notice))
    await backend.bus.wake(run.agent_id, passes)
    return note


def _take_thought(
    connection: Connection, run: Run, user_message: Message, waiting: list[inbox.InboxItem]
) -> tuple[str, list[Notice], list[str]]:
    lock_agent(connection, run.agent_id)
    surface_next(connection, run.agent_id, waiting, run.conversation_id, run.first_number)
    thought = thoughts.latest(connection, run.agent_id)
    if thought is None or thought.heard:
        # Whatever still waits has surfaced before, and is to be cleared away.
        return "", [], _queue_filing(connection, run) if waiting else []
    noted = Message()
    noted.CopyFrom(user_message)
    noted.aside = thought.note
    # Stored with the mark, so that neither a crash nor a cancel can lose the thought or repeat it.
    turns.record_step(connection, run, [], [noted])
    thoughts.mark(connection, run.agent_id, [thought.id], heard=True, conversation_id=run.conversation_id)
    if thought.filed:
        return noted.aside, [], []
    notices = add_notices(connection, run.agent_id, [notice_of(thought)])
    return noted.aside, notices, _queue_filing(connection, run)


def _queue_filing(connection: Connection, run: Run) -> list[str]:
    return tasks.queue(connection, run.agent_id, run.conversation_id, [INBOX.name])
