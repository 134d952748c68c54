"""Stores what is new in a transcript and starts its run, in one transaction."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from sqlalchemy import Connection

from souveraine.core.policy.client_answers import deny_waiting_calls, withhold_denied_results
from souveraine.core.run_lifecycle import start_run
from souveraine.domain.approvals import results_from_answers
from souveraine.domain.ids import new_id
from souveraine.domain.messages import new_message, text_of, unanswered_calls
from souveraine.domain.scrubber import Scrubber
from souveraine.domain.text import one_line
from souveraine.settings import Settings
from souveraine.store.agent import agents
from souveraine.store.conversation import (
    conversations,
    failed_runs,
    forgotten_messages,
    forks,
    history,
    runs,
    transcript_marks,
    unprompted,
)
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.runs import Run, RunRequest
from souveraine.store.conversation.transcript_marks import TranscriptMark
from souveraine.v1.messages_pb2 import (
    LEFT_OUT_WITHDRAWN,
    ROLE_APPROVAL,
    ROLE_ASSISTANT,
    ClientResult,
    Message,
    Part,
)
from souveraine_gateway.usecases.chat import matching
from souveraine_gateway.usecases.chat.matching import Match
from souveraine_gateway.usecases.chat.transcript import Link, bare_text
from souveraine_gateway.usecases.history import add_history

RETRY_SECONDS = 600
"""For this long after a run has ended, the same request may be a retry of it."""
_TITLE_CHARACTERS = 60
_MOST_BROUGHT_ALONG = 20


class FiringUnderWay(Exception):
    """A schedule's turn is running in the conversation that the transcript continues."""


@dataclass
class Placement:
    """Decides whether a transcript repeats a run, continues or forks a conversation, or starts a new one."""

    settings: Settings
    agent_id: str
    links: Sequence[Link]
    request: RunRequest
    is_retry: bool | None
    """None when the client does not say."""
    may_wait: bool = True
    """Whether to raise `FiringUnderWay`, rather than fork."""
    passes: set[str] = field(default_factory=set)
    """The passes to wake after the commit."""
    _unseen: list[str] = field(default_factory=list)
    """The replies to schedules that came after all that the client has."""

    def begin(self, connection: Connection) -> tuple[Run, bool]:
        """Returns the run, and whether it is new."""
        agents.lock_agent(connection, self.agent_id)
        earlier, last, self._unseen = self.links[:-1], self.links[-1], []
        # An opening that was seen before is more likely a new chat than a regenerated reply.
        opens = len(earlier) == 1
        same = transcript_marks.newest(connection, last.digest)
        run = runs.get_run(connection, same.run_id) if same and same.run_id else None
        recent = run and abs(time.time() - (run.completed_at or time.time())) < RETRY_SECONDS
        asked = run and run.request.model_copy(update={"brought_along": []})
        duplicate = run if run and recent and asked == self.request else None
        if duplicate and self.is_retry and (duplicate.active or duplicate.status == "completed"):
            return duplicate, False
        if run and (recent or not opens) and (ended := _end_without_reply(connection, run)) is not None:
            conversation = conversations.get_conversation(connection, run.conversation_id)
            self._unseen = [*run.request.brought_along]
            if transcript_marks.ends_at(connection, conversation.id, ended):
                return self._start(connection, conversation, [])
            if not last.answers_calls and self._can_continue(connection, conversation.id, ended):
                # A schedule has fired since, so the message moves to the conversation's end.
                history.leave_out(connection, failed_runs.inputs_of(connection, run), LEFT_OUT_WITHDRAWN)
                return self._start(connection, conversation, last.inputs)
            self._unseen = []
        match = None if opens else matching.longest_prefix(connection, earlier)
        whole = match and match.has_reply and match.position == len(earlier) - 1
        if same and not (
            whole and match and self._can_continue(connection, match.conversation_id, match.number)
        ):
            if duplicate and duplicate.active and not (opens and self.is_retry is False):
                return duplicate, False
            if same.number is not None and not opens:
                conversation = conversations.get_conversation(connection, same.conversation_id)
                if not transcript_marks.ends_at(connection, conversation.id, same.number):
                    conversation = forks.fork(connection, conversation, same.number)
                self._unseen = _meant_for(connection, last)
                return self._start(connection, conversation, [])
        ending = None if opens or whole else matching.same_ending(connection, earlier)
        if ending and matching.only_trimmed(connection, self.agent_id, earlier, ending):
            match = ending
        return self._store_new_links(connection, match, ending)

    def _store_new_links(
        self, connection: Connection, match: Match | None, ending: Match | None
    ) -> tuple[Run, bool]:
        if match is None:
            conversation, new = self._new_conversation(connection), list(self.links)
        else:
            conversation = conversations.get_conversation(connection, match.conversation_id)
            if not (link := self.links[match.position]).reply:
                self._unseen = _meant_for(connection, link)
            if not self._can_continue(connection, conversation.id, match.number):
                conversation = forks.fork(connection, conversation, match.number)
            edited = [] if match.has_reply else [replace(self.links[match.position], inputs=[])]
            new = [*edited, *self.links[match.position + 1 :]]
        *past, last = new
        if past and past[0].answers_calls:
            reply, answer = self._answer(connection, conversation, past[0])
            withhold_denied_results(connection, self.settings, conversation, [answer])
            past[0] = replace(past[0], inputs=results_from_answers(reply, answer.approvals))
            conversations.update_conversation(connection, conversation.id, waiting_until=None)
        elif not new[0].answers_calls and (
            denied := deny_waiting_calls(
                connection, self.settings, conversation, "the client went on without it"
            )
        ):
            self.passes.update(denied[1])
        if past := [link for link in past if link.inputs or link.reply]:
            self._add_past(connection, conversation, past, self._journaled_times(connection, match, ending))
        inputs = [self._answer(connection, conversation, last)[1]] if last.answers_calls else last.inputs
        return self._start(connection, conversation, inputs)

    def _can_continue(self, connection: Connection, conversation_id: str, number: int) -> bool:
        """Whether nothing but firings has followed the number. Notes their replies, to bring them along."""
        if transcript_marks.ends_at(connection, conversation_id, number):
            return True
        if (later := unprompted.after(connection, conversation_id, number)) is None:
            return False
        if active := runs.active_run(connection, conversation_id):
            if self.may_wait and unprompted.is_scheduled(connection, active):
                raise FiringUnderWay
            return False
        replies = [m.id for m in later if m.role == ROLE_ASSISTANT and not m.failed and bare_text([m])]
        self._unseen = [*dict.fromkeys(self._unseen + replies)][-_MOST_BROUGHT_ALONG:]
        return True

    def _new_conversation(self, connection: Connection) -> Conversation:
        opening = text_of(self.links[1].inputs[0].content)
        is_forgotten = forgotten_messages.known_texts(connection, self.agent_id, [opening])
        title = "" if is_forgotten else one_line(opening)[:_TITLE_CHARACTERS]
        conversation = Conversation(new_id("conv"), self.agent_id, title=title or None)
        conversations.create_conversation(connection, conversation)
        return conversation

    def _answer(
        self, connection: Connection, conversation: Conversation, link: Link
    ) -> tuple[Message, Message]:
        """The newest reply, and the link's results as the answer to all of its open calls."""
        step = history.last_step(connection, conversation.id)
        results = {result.tool_call_id: ClientResult(content=result.content) for result in link.inputs}
        missing = ClientResult(content=[Part(text="The client sent no result.")], failed=True)
        answer = new_message(ROLE_APPROVAL)
        for call in unanswered_calls(step[0], step):
            answer.approvals.add(tool_call_id=call.id, result=results.get(call.id, missing))
        # Calls that were copied or imported have not waited yet.
        conversations.update_conversation(connection, conversation.id, waiting_until=time.time())
        return step[0], answer

    def _journaled_times(
        self, connection: Connection, match: Match | None, ending: Match | None
    ) -> dict[str, float]:
        """When each text was sent, for the branches that an edit leaves behind. The journal has those."""
        recent = matching.recent_messages(connection, ending, self.links) if ending else []
        if match:
            recent += [
                m for m in matching.recent_messages(connection, match, self.links) if m.number > match.number
            ]
        replies = groupby(recent, key=lambda message: message.role == ROLE_ASSISTANT)
        texts = [*([message] for message in recent), *(list(some) for spoken, some in replies if spoken)]
        return {bare_text(some): some[0].created_at for some in texts}

    def _add_past(
        self,
        connection: Connection,
        conversation: Conversation,
        past: Sequence[Link],
        journaled_times: Mapping[str, float],
    ) -> None:
        messages = [message for link in past for message in (*link.inputs, *link.reply)]
        replies = [link.reply_digest for link in past]
        self._blank_forgotten(connection, messages)
        known = {text: sent_at for text, sent_at in journaled_times.items() if text}
        # A client whose user stopped a reply keeps the part that it had been sent.
        opening = bare_text(messages[:1])
        if not past[0].inputs and (whole := next((text for text in known if text.startswith(opening)), None)):
            known[opening] = known[whole]
        # With its original's time, a copy takes that one's place in the journal if its branch is deleted.
        for message in messages:
            message.created_at = known.get(bare_text([message]), message.created_at)
        for journaled, some in groupby(messages, key=lambda message: bare_text([message]) in known):
            if journaled:
                history.append(connection, self.agent_id, conversation.id, list(some))
            else:
                self.passes.update(add_history(connection, conversation, list(some)))
        marked = (pair for pair in zip(past, replies, strict=True) if pair[0] is not self.links[0])
        transcript_marks.add(connection, [_mark(conversation, link, reply) for link, reply in marked])

    def _blank_forgotten(self, connection: Connection, past: Sequence[Message]) -> None:
        """A client that resends what was forgotten is not saying it again."""
        texts = [text_of(message.content) for message in past]
        forgotten = forgotten_messages.known_texts(connection, self.agent_id, texts)
        blanked = [(m, text) for m, text in zip(past, texts, strict=True) if text in forgotten]
        scrubber = Scrubber(message_ids=[message.id for message, _ in blanked])
        for message, _ in blanked:
            scrubber.scrub(message)
        forgotten_messages.add(connection, self.agent_id, [(message.id, text) for message, text in blanked])

    def _start(
        self, connection: Connection, conversation: Conversation, inputs: Sequence[Message]
    ) -> tuple[Run, bool]:
        # Other replies in front of it would keep the answer from being JSON.
        unseen = [] if self.request.options.wants_json else self._unseen
        request = self.request.model_copy(update={"brought_along": unseen})
        run, _ = start_run(connection, self.settings, conversation, inputs, request)
        last, number = self.links[-1], agents.take_numbers(connection, self.agent_id, 0) - 1
        aliases = [TranscriptMark(alias, conversation.id, None, run.id) for alias in last.aliases]
        transcript_marks.add(
            connection, [TranscriptMark(last.digest, conversation.id, number, run.id), *aliases]
        )
        return run, True


def _end_without_reply(connection: Connection, run: Run) -> int | None:
    """The run's last number if it ended with no text, so that the same request can run again there."""
    if run.last_number is None or run.stop_reason == "requires_approval":
        return None
    return None if bare_text(matching.own_replies(connection, run)) else run.last_number


def _meant_for(connection: Connection, link: Link) -> list[str]:
    """The replies to schedules that were to come with an answer which the client does not have."""
    mark = transcript_marks.newest(connection, link.digest)
    return runs.get_run(connection, mark.run_id).request.brought_along if mark and mark.run_id else []


def _mark(conversation: Conversation, link: Link, reply_digest: str) -> TranscriptMark:
    number = link.inputs[-1].number if link.inputs else link.reply[0].number - 1
    through = link.reply[-1].number if link.reply else number
    return TranscriptMark(link.digest, conversation.id, number, None, reply_digest, through)
