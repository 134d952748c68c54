"""Reads an agent's `FactBook` from its memory, and commits the changes made to it."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from souveraine.core.backend import Backend
from souveraine.core.block_writes import block_room, shared_block_room, write_memory
from souveraine.core.memory.repository import Actor
from souveraine.core.memory.retries import retry_on_conflict
from souveraine.core.policy.authorizer import EffectivePolicy
from souveraine.core.prompt.sections.constitution import readable
from souveraine.domain.blocks import BLOCK_PATTERNS, path_of
from souveraine.domain.facts import lines
from souveraine.domain.facts.book import FactBook
from souveraine.store.agent.agents import Agent, get_agent
from souveraine.v1.bifrost_pb2 import ModelChoice
from souveraine.v1.memfs_pb2 import Snapshot

T = TypeVar("T")

BOOK_PATTERNS = (*BLOCK_PATTERNS, *lines.PATTERNS)
_WINDOW_SHARE = 8


async def load_book(
    backend: Backend, agent: Agent, policy: EffectivePolicy | None = None, notes: Iterable[str] = ()
) -> FactBook:
    """Give `policy` when a model is to see the facts, and `notes` for other files that are to take one."""
    memory, paths = await backend.current_memory(agent), set(notes)
    snapshot = await memory.read(paths, BOOK_PATTERNS)
    if more := notes_named_in(snapshot) - paths:
        snapshot = await memory.read(paths | more, BOOK_PATTERNS)
    return book_of(snapshot, policy)


def notes_named_in(snapshot: Snapshot) -> set[str]:
    """The further files that a book needs, given those that match `BOOK_PATTERNS`."""
    return set(FactBook(f for f in snapshot.files if f.path == lines.NOTES_INDEX).note_paths)


def book_of(snapshot: Snapshot, policy: EffectivePolicy | None) -> FactBook:
    shown = readable(snapshot, policy) if policy else snapshot
    return FactBook(snapshot.files, {f.path for f in snapshot.files} - {f.path for f in shown.files})


async def commit_book(
    backend: Backend, agent: Agent, book: FactBook, *, actor: Actor, summary: str, operation_id: str = ""
) -> None:
    """Commits the book's changes, if it has any. Raises `Conflict` if a file changed meanwhile."""
    if changes := book.changes():
        await write_memory(backend, agent, changes, actor=actor, summary=summary, operation_id=operation_id)


@retry_on_conflict
async def edit_book(
    backend: Backend,
    agent: Agent,
    edit: Callable[[FactBook], Awaitable[T]],
    *,
    actor: Actor,
    summary: str | Callable[[T], str],
    operation_id: str = "",
    policy: EffectivePolicy | None = None,
    notes: Iterable[str] = (),
) -> T:
    """Loads the book, lets `edit` change it, and commits. After a lost race it starts again."""
    book = await load_book(backend, agent, policy, notes)
    result = await edit(book)
    said = summary if isinstance(summary, str) else summary(result)
    await commit_book(backend, agent, book, actor=actor, summary=said, operation_id=operation_id)
    return result


async def fact_room(backend: Backend, agent: Agent) -> int:
    """The tokens that dated facts may take in the blocks before they are tidied: an eighth of the window."""
    options = agent.config.model
    model = await backend.peers.bifrost.Describe(ModelChoice(handle=options.handle or ""))
    return options.window_with(model) // _WINDOW_SHARE


async def spare_tokens(backend: Backend, agent: Agent, book: FactBook) -> int | None:
    """How much the book's blocks may grow before a write is refused. None if that cannot be told."""
    changed = {change.path for change in book.changes()} & book.block_paths
    if not changed:
        return None
    agent = await backend.store.read_small(get_agent, agent.id)
    shared = [id_ for label, id_ in agent.config.shared_blocks.items() if path_of(label) in changed]
    room = await shared_block_room(backend, agent.user_id, shared, await block_room(backend, agent))
    return room.tokens if room else None
