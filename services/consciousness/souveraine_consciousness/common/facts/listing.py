"""The numbered list of facts that a model is shown, and whose numbers its answer names."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from souveraine.core.backend import Backend
from souveraine.core.memory.search_index import SearchQuery
from souveraine.core.search import find
from souveraine.domain.facts import lines
from souveraine.domain.facts.book import FactBook
from souveraine.domain.facts.lines import Fact
from souveraine.domain.text import clip, estimate_tokens, one_line
from souveraine.errors import Invalid, Unavailable
from souveraine.store.agent.agents import Agent
from souveraine.v1.search_pb2 import SOURCE_BLOCK, SOURCE_FILE

_HITS = 20
_QUERIES = 8
_QUERY_TOKENS = 250
_FOOTNOTE_TOKENS = 16


@dataclass(frozen=True)
class Listing:
    facts: Sequence[Fact] = ()
    """Number 1 is the first."""
    left_out: int = 0

    @property
    def text(self) -> str:
        """Empty if there are no facts."""
        shown, heading = [], ""
        for number, fact in enumerate(self.facts, 1):
            if heading != (heading := _heading(fact)):
                shown.append(heading)
            shown.append(_entry(number, fact))
        return "\n".join(shown + [f"({self.left_out} more are not shown.)"] * bool(self.left_out))

    def numbered(self, numbers: Sequence[int]) -> list[Fact]:
        """Raises `Invalid` for a number that is not in the list."""
        if unknown := [number for number in numbers if not 0 < number <= len(self.facts)]:
            raise Invalid(f"there is no fact {unknown[0]}")
        return [self.facts[number - 1] for number in numbers]


async def list_facts(
    backend: Backend, agent: Agent, book: FactBook, tokens: int, material: Sequence[str] = ()
) -> Listing:
    """Lists all the facts if they fit in `tokens`, and otherwise searches for those that `material` concerns.

    Load the book with the agent's policy, so that it leaves out what the constitution hides.
    """
    if not (listing := select(book, tokens)).left_out:
        return listing
    size = -(-len(material) // _QUERIES) or 1
    found: list[tuple[int, str]] = []
    for start in range(0, len(material), size):
        if text := clip("\n".join(material[start : start + size]), _QUERY_TOKENS).strip():
            with suppress(Unavailable, Invalid):
                query = SearchQuery(text, [SOURCE_FILE, SOURCE_BLOCK], _HITS)
                found += enumerate(hit.text for hit in (await find(backend, [agent], query)).hits)
    return select(book, tokens, [text for _, text in sorted(found)])


def select(book: FactBook, tokens: int, found: Sequence[str] = ()) -> Listing:
    """As many facts as fit: core ones, those in the `found` texts, a person's own lines, then the newest."""
    # What a merge retired is in the merged line.
    facts = [fact for fact in book.facts if fact.status != "retired" or fact.outdated_since]
    facts.sort(key=lambda fact: ("active", "archived", "suggested", "retired").index(fact.status))
    hits = [one_line(text) for text in found]

    def priority(index: int) -> tuple[object, ...]:
        fact = facts[index]
        text = one_line(fact.text)
        return (
            fact.is_current and fact.record.importance == "core",
            -next((place for place, hit in enumerate(hits) if text in hit), len(hits)),
            fact.is_current,
            fact.path == book.home and not fact.day,
            fact.day or "",
            fact.record.stated_at or 0,
            index,
        )

    chosen, headings = [], set()
    tokens -= _FOOTNOTE_TOKENS
    for index in sorted(range(len(facts)), key=priority, reverse=True):
        heading = _heading(facts[index])
        cost = estimate_tokens(f"{heading * (heading not in headings)}\n{_entry(len(facts), facts[index])}\n")
        if cost <= tokens:
            tokens -= cost
            chosen.append(index)
            headings.add(heading)
    return Listing([facts[index] for index in sorted(chosen)], len(facts) - len(chosen))


def _heading(fact: Fact) -> str:
    if fact.status == "retired":
        return "## Retired: no longer true"
    if fact.status == "suggested":
        return "## Suggested: the user has not accepted these"
    return (
        "## Archived: true, but not in the prompt"
        if fact.path.startswith(lines.ARCHIVE_FOLDER)
        else f"## {fact.path}"
    )


def _entry(number: int, fact: Fact) -> str:
    until = fact.outdated_since and f"outdated since {fact.outdated_since}"
    notes = ", ".join(filter(None, (fact.day, until or fact.record.importance)))
    return f"{number}. {f'[{notes}] ' if notes else ''}{one_line(fact.text)}"
