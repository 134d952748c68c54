"""Recalls memories that are relevant to the user's message, for the context note."""

import asyncio
import logging
from collections.abc import Sequence
from itertools import pairwise

from souveraine.core import search
from souveraine.core.memory.search_index import SearchQuery
from souveraine.domain.messages import text_of
from souveraine.domain.recalled import HEADING, checksum
from souveraine.domain.text import clip, estimate_tokens
from souveraine.errors import SouveraineError
from souveraine.v1 import search_pb2 as pb
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SUMMARY, ROLE_USER, Message
from souveraine_consciousness.turn.context import TurnContext
from souveraine_consciousness.turn.context_note.attachments import sent_now
from souveraine_consciousness.turn.step.entries import Entry, entries_of, total_tokens
from souveraine_consciousness.turn.step.window import fit

log = logging.getLogger(__name__)

DEADLINE_SECONDS = 2
"""For a machine that is busy. Memfs itself waits far less for its index and its embedder."""
MAX_TOKENS = 1500
_SHARE_OF_CONVERSATION = 8
_QUERY_TOKENS = 150
_EARLIER_CHARACTERS = 200
_MOST_HITS = 30
_SMALLEST_EXCERPT_BYTES = 250
_TELLING_CHARACTERS = 16
"""A shorter text, such as "Yes.", may be in the prompt by chance."""
_SOURCES = [
    pb.SOURCE_USER,
    pb.SOURCE_ASSISTANT,
    pb.SOURCE_AGENT,
    pb.SOURCE_PASSAGE,
    pb.SOURCE_FILE,
    pb.SOURCE_DOCUMENT,
]


async def recall(turn: TurnContext, user_message: Message) -> str:
    room = turn.budget.conversation
    tokens = min(MAX_TOKENS, room // _SHARE_OF_CONVERSATION)
    if turn.claim.run.request.is_delegated:
        return ""  # It would bring back the conversation that a delegate is to be free of.
    if not turn.flags.recall_enabled or not (text := text_of(user_message.content).strip()):
        return ""
    config = turn.claim.agent.config
    has_notes = turn.system_prompt.memory.has_notes or config.archives or config.folders
    if not has_notes and holds_whole_history(entries_of(turn.context, turn.known), room):
        return ""
    shown, agent = fit(turn.context, room - tokens, turn.known).entries, turn.claim.agent
    request = SearchQuery(
        query=clip(text, _QUERY_TOKENS),
        sources=_SOURCES,
        limit=_MOST_HITS,
        except_ids=[entry.id for entry in shown],
        recalling=True,
        excerpt_bytes=max(_SMALLEST_EXCERPT_BYTES, min(search.EXCERPT_BYTES, tokens // 3)),
        earlier=_exchange_before(turn.context, user_message),
    )
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            found = await search.find_for_model(turn.backend, agent, request)
    except (TimeoutError, SouveraineError) as error:
        log.warning("recall was skipped", extra={"cause": str(error) or "search was too slow"})
        return ""
    if not found.hits:
        return ""
    visible = "\n".join([entry.hit_lines for entry in shown if entry.hit_lines])
    prompt = " ".join(filter(None, [search.quotable(turn.system_prompt.system), *(e.quoted for e in shown)]))
    first_to_say: dict[str, str] = {}
    attached = sent_now(turn)

    def is_wanted(hit: pb.Hit) -> bool:
        if not turn.system_prompt.policy.evaluate(search.read_scope(hit)).allowed:
            return False
        if hit.document.attachment in attached:  # The note shows it already.
            return False
        text = search.quotable(hit.text)
        is_new = text not in prompt and first_to_say.setdefault(text, hit.id) == hit.id
        return is_new or len(text) < _TELLING_CHARACTERS

    hits = search.keep(found.hits, is_wanted)
    tokens -= estimate_tokens(HEADING)
    lines = search.render_hits(hits, agent, shown=visible, tokens=tokens)
    sources = search.line_sources(hits, agent, tokens)
    for line in lines:
        if source_id := sources.get(line.strip()):
            user_message.recalled.add(line=checksum(line), id=source_id)
    return "\n".join([HEADING, *lines]) if lines else ""


def _exchange_before(context: Sequence[Message], user_message: Message) -> str:
    """The starts of the user's last message before this one, and of the last reply."""

    def last_text(role: int) -> str:
        earlier = (m for m in reversed(context) if m.number < user_message.number and m.content)
        return next((text_of(message.content) for message in earlier if message.role == role), "")

    texts = map(last_text, (ROLE_USER, ROLE_ASSISTANT))
    return " ".join(text[:_EARLIER_CHARACTERS] for text in texts).strip()


def holds_whole_history(context: Sequence[Entry], room: int) -> bool:
    """Whether the context has all of the agent's messages, judged by their numbers without a query.

    The end of a run takes one number, so an exchange in any other conversation leaves a wider gap.
    """
    numbers = [0, *(entry.number for entry in context)]
    return (
        all(later - earlier <= 2 for earlier, later in pairwise(numbers))
        and all(entry.role != ROLE_SUMMARY for entry in context)
        and total_tokens(context) <= room
    )
