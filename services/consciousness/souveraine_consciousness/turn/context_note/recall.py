"""Recalls a few memories that are relevant to the user's message, for the context note."""

import asyncio
import logging
from collections.abc import Iterable, Sequence
from itertools import pairwise

from souveraine.core import search
from souveraine.core.memory.search_index import SearchQuery
from souveraine.domain.messages import text_of, tokens_of
from souveraine.domain.text import clip, estimate_tokens, one_line
from souveraine.errors import SouveraineError
from souveraine.v1 import search_pb2 as pb
from souveraine.v1.messages_pb2 import ROLE_SUMMARY, Message
from souveraine_consciousness.turn.context import TurnContext
from souveraine_consciousness.turn.step.window import fit

log = logging.getLogger(__name__)

DEADLINE_SECONDS = 0.5
MOST_MEMORIES = 5
MAX_TOKENS = 1200
HEADING = "Recalled from memory:"
_SHARE_OF_CONVERSATION = 12
_QUERY_TOKENS = 150
_SMALLEST_MEMORY_TOKENS = 80
_SOURCES = [pb.SOURCE_USER, pb.SOURCE_ASSISTANT, pb.SOURCE_PASSAGE, pb.SOURCE_FILE]


async def recall(turn: TurnContext, user_message: Message) -> str:
    room = turn.budget.conversation
    tokens = min(MAX_TOKENS, room // _SHARE_OF_CONVERSATION)
    if not turn.flags.recall_enabled or not (text := text_of(user_message.content).strip()):
        return ""
    has_notes = turn.system_prompt.memory.has_notes or turn.claim.agent.config.archives
    if not has_notes and holds_whole_history(turn.context, room):
        return ""
    shown, agent = fit(turn.context, room - tokens).messages, turn.claim.agent
    request = SearchQuery(
        query=clip(text, _QUERY_TOKENS),
        sources=_SOURCES,
        limit=3 * MOST_MEMORIES,
        except_ids=[message.id for message in shown],
        recalling=True,
        excerpts=True,
    )
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            found = await search.find(turn.backend, [agent], request)
    except (TimeoutError, SouveraineError) as error:
        log.warning("recall was skipped", extra={"cause": str(error) or "search was too slow"})
        return ""
    policy = turn.system_prompt.policy
    if not (hits := [hit for hit in found.hits if policy.evaluate(search.read_scope(hit)).allowed]):
        return ""
    prompt = [
        turn.system_prompt.system,
        *(f"{m.aside} {m.shortened or text_of(m.content)}" for m in shown),
    ]
    memories = [(search.hit_heading(hit, agent), hit.text) for hit in hits]
    return format_memories(memories, " ".join(prompt), tokens)


def holds_whole_history(context: Sequence[Message], room: int) -> bool:
    """Whether the context has all of the agent's messages, judged by their numbers without a query.

    The end of a run takes one number, so an exchange in any other conversation leaves a wider gap.
    """
    numbers = [0, *(message.number for message in context)]
    return (
        all(message.role != ROLE_SUMMARY for message in context)
        and all(later - earlier <= 2 for earlier, later in pairwise(numbers))
        and sum(map(tokens_of, context)) <= room
    )


def format_memories(memories: Iterable[tuple[str, str]], prompt: str, tokens: int) -> str:
    """The first of the headed texts that fit in `tokens` and that the prompt does not hold yet."""
    lines, known = [HEADING], _quotable(prompt)
    for heading, text in memories:
        quoted = _quotable(clip(text, max(_SMALLEST_MEMORY_TOKENS, tokens // 3)))
        line = f"- [{_quotable(heading)}] {quoted}"
        new = quoted not in known and _quotable(text) not in known
        if new and len(lines) <= MOST_MEMORIES and estimate_tokens("\n".join([*lines, line])) <= tokens:
            lines.append(line)
            known += line
    return "\n".join(lines) if len(lines) > 1 else ""


def _quotable(text: str) -> str:
    """So that a memory can neither pose as the next one nor close the note that holds it."""
    return one_line(text).replace("</", "<\\/")
