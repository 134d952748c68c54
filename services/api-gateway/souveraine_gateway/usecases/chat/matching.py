"""Finds how much of a transcript is stored already, and where."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from souveraine.domain.messages import text_of
from souveraine.store.conversation import forgotten_messages, history, runs, transcript_marks, unprompted
from souveraine.store.conversation.runs import Run
from souveraine.store.db.paging import Page
from souveraine.v1.messages_pb2 import LEFT_OUT_WITHDRAWN, ROLE_ASSISTANT, ROLE_USER, Message
from souveraine_gateway.streams.openai_encoder import client_calls
from souveraine_gateway.usecases.chat.transcript import Link, bare_text, reply_digest


@dataclass(frozen=True)
class Match:
    """How far a stored conversation agrees with a transcript."""

    conversation_id: str
    number: int
    """The conversation agrees with the transcript up to here."""
    position: int
    """The last link that it holds."""
    has_reply: bool = True
    """False when the client has another reply to that link."""


def replies_of(connection: Connection, run: Run) -> list[Message]:
    """What the client was sent as the run's reply."""
    return brought_along(connection, run) + own_replies(connection, run)


def own_replies(connection: Connection, run: Run) -> list[Message]:
    return [m for m in runs.output_of(connection, run) if m.role == ROLE_ASSISTANT and not m.failed]


def brought_along(connection: Connection, run: Run) -> list[Message]:
    """The replies to schedules that go before the run's own, with their text alone."""
    found = (history.find_message(connection, message_id) for message_id in run.request.brought_along)
    return [Message(id=m.id, role=m.role, content=m.content) for m in found if m is not None]


def longest_prefix(connection: Connection, links: Sequence[Link]) -> Match | None:
    """The stored conversation that holds the most of these links from their start."""
    position = transcript_marks.last_known(connection, [link.digest for link in links])
    if position is None:
        return None
    link = links[position]
    if match := _with_reply(connection, link.digest, link, position):
        return match
    if (mark := transcript_marks.newest(connection, link.digest)) is None or mark.number is None:
        return None
    run = runs.get_run(connection, mark.run_id) if mark.run_id else None
    # A client that gives up on its tool calls takes them, or their whole message, out of its transcript.
    if run and run.stop_reason == "requires_approval" and run.last_number is not None:
        gave_up = not any(message.tool_calls for message in link.reply)
        if gave_up and bare_text(link.reply) in ("", bare_text(replies_of(connection, run))):
            return Match(mark.conversation_id, run.last_number, position)
    return Match(mark.conversation_id, mark.number, position, has_reply=False)


def same_ending(connection: Connection, links: Sequence[Link]) -> Match | None:
    """A conversation that has the last link with its reply, whatever came before it."""
    return _with_reply(connection, links[-1].aliases[0], links[-1], len(links) - 1)


def only_trimmed(connection: Connection, agent_id: str, links: Sequence[Link], ending: Match) -> bool:
    """Whether the transcript is that conversation without its oldest messages."""
    stored = [m for m in recent_messages(connection, ending, links) if m.number <= ending.number]
    stored = _as_client_has_it(connection, stored)
    sent = [m for link in links for m in (*link.inputs, *link.reply) if m.role in (ROLE_USER, ROLE_ASSISTANT)]
    # What a forgetting changed cannot be compared, and the client has a run's replies as one message.
    ids = forgotten_messages.known_ids(connection, agent_id, [message.id for message in stored])
    texts = forgotten_messages.known_texts(connection, agent_id, [text_of(m.content) for m in stored + sent])
    replies = [m for m in stored if m.role == ROLE_ASSISTANT and m.run_id]
    changed_runs = {m.run_id for m in replies if m.id in ids}
    ids |= {m.id for m in replies if m.run_id in changed_runs}

    def comparable(messages: Sequence[Message]) -> str:
        return bare_text(m for m in messages if m.id not in ids and text_of(m.content) not in texts)

    return comparable(stored).endswith(comparable(sent))


def _as_client_has_it(connection: Connection, stored: Sequence[Message]) -> list[Message]:
    """Without what schedules added, except where a later run brought it along."""
    shown: list[Message] = []
    missed = False
    for message, is_unprompted in unprompted.classified(connection, stored):
        if is_unprompted:
            missed = True
            continue
        if missed and message.role == ROLE_ASSISTANT and message.run_id:
            shown += brought_along(connection, runs.get_run(connection, message.run_id))
            missed = False
        if message.left_out != LEFT_OUT_WITHDRAWN:
            shown.append(message)
    return shown


def recent_messages(connection: Connection, match: Match, links: Sequence[Link]) -> list[Message]:
    """The stored messages that the transcript could reach, allowing for steps that the client never saw."""
    page = Page(4 * len(links) + 100, descending=True)
    newest = history.list_messages(connection, match.conversation_id, [ROLE_USER, ROLE_ASSISTANT], page)
    return [message for message in reversed(newest) if not message.failed]


def _with_reply(connection: Connection, digest: str, link: Link, position: int) -> Match | None:
    for run in transcript_marks.runs_without_reply(connection, digest):
        replies = replies_of(connection, run)
        reply = reply_digest(bare_text(replies), client_calls(replies, run.stop_reason))
        if changed := forgotten_messages.known_ids(connection, run.agent_id, [m.id for m in replies]):
            reply = transcript_marks.ANY_REPLY
            # If the run went on after the forgetting, only its client has the whole reply as it was.
            sent = [(min(changed), text_of(message.content)) for message in link.reply]
            forgotten_messages.add(connection, run.agent_id, sent)
        transcript_marks.record_reply(connection, digest, run, reply)
    mark = transcript_marks.with_reply(connection, digest, link.reply_digest)
    return Match(mark.conversation_id, mark.through, position) if mark and mark.through is not None else None
