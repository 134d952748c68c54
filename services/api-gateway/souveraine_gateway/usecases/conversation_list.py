"""An agent's conversations as a person picks among them: with titles and previews, or by their words."""

import re
import textwrap
from dataclasses import replace

from sqlalchemy import Connection

from souveraine.core import search
from souveraine.core.memory.search_index import SearchQuery
from souveraine.domain.text import one_line, shorten
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation import conversations, previews
from souveraine.store.conversation.conversations import Conversation, ConversationFilter
from souveraine.store.db.paging import Page
from souveraine.v1 import search_pb2 as pb
from souveraine_gateway.schemas.common import Json, date
from souveraine_gateway.schemas.runs import shown_conversation_id
from souveraine_gateway.usecases.context import RequestContext

TITLE_CHARACTERS = 60
PREVIEW_CHARACTERS = 140
MOST_FOUND = 40
_HITS = 200
_BEFORE_MATCH = 30
_LOOKED_AT = 1000
_MARKUP = re.compile(r"\*\*|`+|^#+ |^> |^[-*] ", re.MULTILINE)
# A link, an attached file and emphasis, each with the words that stand for it as its group.
_WRAPPED = re.compile(r"\[([^][]*)\]\([^()]*\)|\[attached file: (.*)\]|(?<![\w*])\*(\w[^*\n]*)\*(?!\w)")


async def list_summaries(context: RequestContext, agent: Agent, page: Page, *, archived: bool) -> list[Json]:
    """The latest first. The default conversation leads the first page, beyond its limit."""

    def read(connection: Connection) -> list[Json]:
        wanted = ConversationFilter(agent.id, archived)
        listed = conversations.list_conversations(connection, agent.user_id, wanted, "last_message_at", page)
        if not (archived or page.after or page.before or page.offset):
            listed.insert(0, _default(connection, agent))
        return [summary_json(connection, conversation) for conversation in listed]

    return await context.gateway.store.read(read)


async def find_summaries(context: RequestContext, agent: Agent, words: str) -> list[Json]:
    """Those whose titles hold the words, then those whose messages do, archived or not."""
    sources = [pb.SOURCE_USER, pb.SOURCE_ASSISTANT, pb.SOURCE_AGENT]
    query = SearchQuery(
        query=words, sources=sources, limit=_HITS, mode=pb.SEARCH_MODE_KEYWORDS, only_matches=True
    )
    hits = (await search.find(context.gateway, [agent], query)).hits
    best = {hit.conversation_id: hit for hit in reversed(hits)}

    def read(connection: Connection) -> list[Json]:
        wanted = replace(ConversationFilter(agent.id), title_contains=words)
        titled = conversations.list_conversations(
            connection, agent.user_id, wanted, "last_message_at", Page(MOST_FOUND)
        )
        if words.casefold() in ((default := _default(connection, agent)).title or "").casefold():
            titled.insert(0, default)
        ids = [*dict.fromkeys([*(each.id for each in titled), *(hit.conversation_id for hit in hits)])]
        found = conversations.with_ids(connection, ids[:MOST_FOUND])
        return [
            summary_json(connection, each) | (_match(best[each.id], words) if each.id in best else {})
            for each in found
            if not each.hidden
        ]

    return await context.gateway.store.read(read)


def summary_json(connection: Connection, conversation: Conversation) -> Json:
    """A title that nobody gave is the start of the user's first message."""
    preview = previews.preview(connection, conversation.id)
    opening = "" if conversation.is_default else _plain(preview.opening)
    # A language without spaces has no word to stop at.
    start = textwrap.shorten(opening, TITLE_CHARACTERS, placeholder="…")
    start = start if len(start) > TITLE_CHARACTERS // 2 else shorten(opening, TITLE_CHARACTERS)
    return {
        "id": shown_conversation_id(conversation.agent_id, conversation.id),
        "title": conversation.title or start or None,
        "summary": conversation.title,
        "preview": shorten(_plain(preview.latest), PREVIEW_CHARACTERS),
        "archived": conversation.archived_at is not None,
        "waiting": conversation.waiting_until is not None,
        "last_message_at": date(conversation.last_message_at or conversation.created_at),
    }


def _default(connection: Connection, agent: Agent) -> Conversation:
    return conversations.get_conversation(connection, conversations.default_conversation_id(agent.id))


def _plain(text: str) -> str:
    bare = _MARKUP.sub("", text[:_LOOKED_AT])
    return one_line(_WRAPPED.sub(lambda found: "".join(found.groups("")), bare))


def _match(hit: pb.Hit, words: str) -> Json:
    text = one_line(hit.text)
    first = re.search("|".join(map(re.escape, words.split())), text, re.IGNORECASE)
    start = text.rfind(" ", 0, max(0, first.start() - _BEFORE_MATCH)) + 1 if first else 0
    shown = "…" * bool(start) + _plain(text[start:])
    return {"message_id": hit.id, "preview": shorten(shown, PREVIEW_CHARACTERS)}
