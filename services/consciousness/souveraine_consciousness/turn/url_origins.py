"""Traces where a URL in a tool call came from.

Outside text can talk the model into putting its memory into a URL. So once an agent has read some, in any
conversation, a URL must have been given by the user or by a result. A URL does not count as given if the
model could have written it into a note, a file or a schedule and then read it back.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from urllib.parse import urlsplit

from sqlalchemy import Connection

from souveraine.domain.agent_messages import is_from_agent
from souveraine.domain.messages import text_of
from souveraine.domain.text import parse_json
from souveraine.domain.tool_actions import (
    AGENT_TOOLS,
    BUILT_IN_TOOLS,
    OWN_TOOLS,
    UNSEEN_URL,
    WEB_TOOLS,
    WORKSPACE_WRITERS,
)
from souveraine.errors import Invalid
from souveraine.soul._hosts import ascii_host
from souveraine.store.conversation import history
from souveraine.store.conversation.conversations import latest_others
from souveraine.store.conversation.exposure import Exposure
from souveraine.store.conversation.runs import Run, retrieved_texts
from souveraine.store.db.paging import Page
from souveraine.v1.messages_pb2 import (
    ROLE_ASSISTANT,
    ROLE_SUMMARY,
    ROLE_SYSTEM,
    ROLE_TOOL,
    ROLE_USER,
    Message,
    ToolCall,
)
from souveraine_consciousness.common.web.url_mentions import UrlMention, strings_in

MAX_MESSAGES = 2000
"""How far back to look. What lies before that is taken to hold outside text."""
_OTHER_CONVERSATIONS = 20
_MESSAGES_OF_OTHERS = 200

_WORKSPACE_READERS = BUILT_IN_TOOLS.keys() - OWN_TOOLS - WEB_TOOLS - AGENT_TOOLS - WORKSPACE_WRITERS
_READERS = _WORKSPACE_READERS | {"conversation_search", "archival_memory_search", "recall_memory", "skill"}
"""Any other tool is taken to store text, which is the cautious assumption."""


class _Source(Enum):
    OWN = auto()
    """The agent's memory, and what its tools say of their own work."""
    LOCAL = auto()
    """Outside text that the model can shape: a file, or a program's output."""
    REMOTE = auto()
    """An MCP server or the client."""
    WEB = auto()
    AGENT = auto()
    """Another agent, which may have been told what to say, or talked into it."""


@dataclass(frozen=True)
class _Call:
    name: str
    texts: list[str]
    """The strings among its arguments."""
    source: _Source
    stores: bool
    """Whether it can leave text for a later call to read."""

    @property
    def reached_at(self) -> Exposure:
        """The exposure at which the model could have written this result itself, in another conversation."""
        reads_memory = self.source == _Source.OWN or self.name == "conversation_search"
        return Exposure.MEMORY if reads_memory else Exposure.WORKSPACE


@dataclass(frozen=True)
class ConversationRecord:
    """What a conversation has held, in or out of its context."""

    messages: Sequence[Message]
    is_whole: bool
    retrieved: Mapping[str, str] = field(default_factory=dict)
    """By run, the outside text that its client sent beside the message."""
    exposure: Exposure = Exposure.NONE
    """The agent's, from all of its conversations."""


def read_record(
    connection: Connection, conversation_id: str, exposure: Exposure, most: int = MAX_MESSAGES
) -> ConversationRecord:
    found = history.list_messages(connection, conversation_id, None, Page(limit=most))[::-1]
    # A fork can begin with the summary of messages that it does not have.
    is_whole = len(found) < most and not any(m.role == ROLE_SUMMARY for m in found[:1])
    openers = {m.run_id for m in found if m.role in (ROLE_USER, ROLE_SYSTEM) and m.run_id}
    return ConversationRecord(found, is_whole, retrieved_texts(connection, openers), exposure)


def records_elsewhere(connection: Connection, run: Run, exposure: Exposure) -> Iterator[ConversationRecord]:
    """The conversations that the run works for, and the ends of its agent's recent ones. Read lazily."""
    for sender in run.request.senders:
        # With the greatest exposure, nothing counts that the sender could have written and read back.
        yield read_record(connection, sender.conversation_id, Exposure.WORKSPACE)
    for other in latest_others(connection, run.agent_id, run.conversation_id, _OTHER_CONVERSATIONS):
        yield read_record(connection, other, exposure, _MESSAGES_OF_OTHERS)


def unseen_url_actions(
    urls: Sequence[str],
    record: ConversationRecord,
    kinds: dict[str, str],
    instructions: Sequence[str] = (),
    elsewhere: Iterable[ConversationRecord] = (),
) -> list[str]:
    """An `unseen-url:HOST` action for each URL that nobody gave.

    `kinds` has the kind of each tool that is not built in: `custom`, `mcp` or `client`.
    """
    unseen: list[tuple[UrlMention, str]] = []
    for url in dict.fromkeys(urls):
        # What has no host leads nowhere.
        with suppress(ValueError):
            if host := urlsplit(url).hostname:
                mention, action = UrlMention(url), f"{UNSEEN_URL}:{ascii_host(host)}"
                trace = _Trace(mention, record, kinds)
                given = any(map(mention.is_in, instructions)) or trace.finds_given()
                if not given and (trace.has_outside_text or record.exposure):
                    unseen.append((mention, action))
    others = iter(elsewhere)
    while unseen and (other := next(others, None)):
        unseen = [one for one in unseen if not _Trace(one[0], other, kinds).finds_given()]
    return list(dict.fromkeys(action for _, action in unseen))


class _Trace:
    """Goes through a conversation in order, for one URL."""

    def __init__(self, mention: UrlMention, record: ConversationRecord, kinds: dict[str, str]) -> None:
        self._mention, self._record, self._kinds = mention, record, kinds
        self._calls: dict[str, _Call] = {}
        self.has_outside_text = not record.is_whole
        # What the model has done since it read outside text.
        self._has_stored = self.has_outside_text
        self._has_written_url = False

    def finds_given(self) -> bool:
        return any(map(self._gives, self._record.messages))

    def _gives(self, message: Message) -> bool:
        text = text_of(message.content)
        if message.role in (ROLE_USER, ROLE_SYSTEM):
            if retrieved := self._record.retrieved.get(message.run_id):
                self.has_outside_text, text = True, f"{retrieved}\n{text}"
            return not (message.untrusted or is_from_agent(message)) and self._mention.is_in(text)
        if message.role == ROLE_ASSISTANT:
            self._calls = {call.id: self._read(call) for call in message.tool_calls}
            if self.has_outside_text or self._record.exposure:
                self._note_reply(text)
        return message.role == ROLE_TOOL and self._result_gives(message, text)

    def _note_reply(self, text: str) -> None:
        storing = [call for call in self._calls.values() if call.stores]
        written = [text, *(one for call in storing for one in call.texts)]
        self._has_written_url |= any(map(self._mention.is_in, written))
        self._has_stored |= self.has_outside_text and bool(storing)

    def _result_gives(self, result: Message, text: str) -> bool:
        call = self._calls.get(result.tool_call_id) or _Call(result.name, [], _Source.LOCAL, True)
        if call.source == _Source.WEB:
            if result.failed:
                return False
            self.has_outside_text = True
            # A fragment is never checked, so the model could have put anything there.
            fetched = [url.partition("#")[0] for url in call.texts] if call.name == "fetch_webpage" else []
            return self._mention.is_in(text) or any(
                self._mention.is_in(url) or self._mention.is_linked_from(url, text) for url in fetched
            )
        self.has_outside_text |= call.source != _Source.OWN
        if call.source == _Source.AGENT:
            return False
        is_reached = self._has_stored or self._record.exposure >= call.reached_at
        maybe_own = self._has_written_url or (is_reached and call.source != _Source.REMOTE)
        return not (result.failed or maybe_own) and self._mention.is_in(text)

    def _read(self, call: ToolCall) -> _Call:
        name, arguments = call.name, None
        with suppress(Invalid):
            arguments = parse_json(call.arguments or "{}")
        named = arguments if isinstance(arguments, dict) else {}
        texts = list(strings_in(named))
        if name in self._kinds or name not in BUILT_IN_TOOLS:
            return _Call(
                name, texts, _Source.LOCAL if self._kinds.get(name) == "custom" else _Source.REMOTE, True
            )
        if name in AGENT_TOOLS:
            return _Call(name, texts, _Source.AGENT, True)
        if name in WEB_TOOLS:
            return _Call(name, list(strings_in(named.get("url"))), _Source.WEB, False)
        only_reads = name in _READERS or (name == "memory" and named.get("command") in ("read", "ls"))
        finds_results = name == "conversation_search" and "tool" in texts
        is_local = finds_results or name not in OWN_TOOLS
        return _Call(name, texts, _Source.LOCAL if is_local else _Source.OWN, not only_reads)
