"""Marks the search hits that state a fact which has since stopped being true."""

from collections.abc import Mapping, Sequence

from cachetools import LRUCache
from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.domain.blocks import BLOCK_PATTERNS
from souveraine.domain.facts import lines
from souveraine.domain.facts.book import FactBook
from souveraine.domain.facts.lines import Fact
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation import history
from souveraine.v1 import search_pb2 as pb

Outdated = Mapping[str, Sequence[Fact]]
"""Outdated facts, by the id of a message that stated them."""

_HEADING = "outdated"
_known: LRUCache[str, tuple[str, Outdated]] = LRUCache(256)
"""By agent, with the version of the files that they were read from."""


async def outdated_facts(backend: Backend, agent: Agent) -> Outdated:
    """Reads the files only if they have changed, since a reply waits for this."""
    version, known = _known.get(agent.id, ("", {}))
    patterns = [*BLOCK_PATTERNS, *lines.PATTERNS]
    snapshot = await backend.memory(agent).read(patterns=patterns, known_version=version)
    if snapshot.unchanged:
        return known
    found: dict[str, list[Fact]] = {}
    if any(file.path.startswith(lines.RETIRED_FOLDER) for file in snapshot.files):
        for fact in FactBook(snapshot.files).outdated:
            for message_id in fact.record.sources:
                found.setdefault(message_id, []).append(fact)
    _known[agent.id] = snapshot.version, found
    return found


def mark_outdated(connection: Connection, hits: Sequence[pb.Hit], outdated: Outdated) -> None:
    """Adds a line after each hit that shows an outdated statement, or the reply to one.

    The line is a neighbour with the retired fact's path, so the rules on reading that file bind it.
    """
    shown = [[*hit.before, hit, *hit.after] for hit in hits]
    replies = [each.id for group in shown for each in group if each.source == pb.SOURCE_ASSISTANT]
    asked = history.replied_to(connection, replies)
    for hit, group in zip(hits, shown, strict=True):
        facts = (fact for each in group for fact in outdated.get(asked.get(each.id, each.id), ()))
        for fact in facts:
            text = f"Not true since {fact.outdated_since}: {fact.text}"
            if not any(each.text == text for each in hit.after):
                hit.after.add(id=_HEADING, source=pb.SOURCE_FILE, path=fact.path, text=text)
