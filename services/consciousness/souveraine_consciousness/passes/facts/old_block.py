"""Moves the `facts` block, which the archivist of format 1 kept, into the human block. It asks no model."""

from datetime import datetime

from souveraine.core.block_writes import write_memory
from souveraine.core.facts import load_book, spare_tokens
from souveraine.core.memory.repository import Repository
from souveraine.core.memory.retries import retry_on_conflict
from souveraine.core.policy.authorizer import EffectivePolicy
from souveraine.domain.blocks import locate_block, path_of, root_layout_path
from souveraine.domain.facts import lines, room
from souveraine.domain.facts.book import FactBook
from souveraine.domain.facts.lines import Fact, Record
from souveraine.domain.times import parse_zone
from souveraine.errors import NotFound
from souveraine.v1.history_pb2 import MemoryCommit
from souveraine.v1.memfs_pb2 import ACTOR_SERVER, Change, Frontmatter
from souveraine_consciousness.common.facts.writes import authorize_changes
from souveraine_consciousness.common.guard import Guard
from souveraine_consciousness.common.job import Job

_LABEL = "facts"
_DESCRIPTION = "Facts from earlier conversations"
_ARCHIVISTS_COMMIT = "Save facts before compacting"
_BEFORE_ALL_ELSE = 0.0
"""The time of a moved line. It was said at an unknown time before its date, so any statement overrules it."""
_PAGE = 200


def is_from_a_summary(fact: Fact) -> bool:
    return fact.record.stated_at == _BEFORE_ALL_ELSE


@retry_on_conflict
async def move_old_block(job: Job, policy: EffectivePolicy, may_change: room.MayChange) -> None:
    """Moves the archivist's lines. Lines that others wrote stay, and the file goes if there are none."""
    backend, agent, zone = job.backend, job.agent, parse_zone(job.agent.config.timezone)
    book = await load_book(backend, agent, policy)
    path, today = locate_block(path_of(_LABEL), book.files), datetime.now(zone).date()
    if path not in book.files or book.files[path].frontmatter.description != _DESCRIPTION:
        return
    if _LABEL in agent.config.shared_blocks or not all(
        _is_open(book, p, may_change) for p in (path, book.home)
    ):
        return
    if not (written := await _archivists_lines(job.memory.own)):
        return
    known = {fact.text for fact in book.all_facts if fact.path != path and fact.status != "archived"}
    for fact in [fact for fact in book.facts if fact.path == path and fact.text in written]:
        book.remove(fact)
        if fact.text not in known:
            known.add(fact.text)
            line = lines.dated_line(datetime.fromtimestamp(written[fact.text], zone).date(), fact.text)
            book.put(book.home, line, Record(_BEFORE_ALL_ELSE))
    room.fit(book, await spare_tokens(backend, agent, book), today, may_change)
    if not _is_open(book, room.archive_path(today), may_change) and book.body(room.archive_path(today)):
        return
    await authorize_changes(Guard(backend, agent.id, job.lease.name), book)
    rest = Change(path=path, delete=True, if_version=book.files[path].version)
    if book.body(path).strip():
        rest.write = book.body(path)
        rest.frontmatter.CopyFrom(Frontmatter(description="Facts"))
    changes = [rest, *(change for change in book.changes() if change.path != path)]
    await write_memory(backend, agent, changes, actor=ACTOR_SERVER, summary=f"Move the facts of {path}")


def _is_open(book: FactBook, path: str, may_change: room.MayChange) -> bool:
    is_broken = path in book.files and book.files[path].problem
    return may_change(path) and not (is_broken or book.is_protected(path) or path in book.hidden)


async def _archivists_lines(memory: Repository) -> dict[str, float]:
    """When the archivist wrote each line, by its text. Empty if someone else made the block."""
    paths = (path_of(_LABEL), root_layout_path(path_of(_LABEL)))
    commits = {commit.id: commit for path in paths for commit in await _history(memory, path)}
    written: dict[str, float] = {}
    before, made_it = None, False
    for commit in sorted(commits.values(), key=lambda commit: commit.committed_at):
        now = await _texts_at(memory, paths, commit.id)
        by_archivist = commit.summary == _ARCHIVISTS_COMMIT
        if before is None:
            made_it = by_archivist
        if by_archivist and now:
            written |= dict.fromkeys(now - (before or set()), commit.committed_at)
        before = now
    return written if made_it else {}


async def _history(memory: Repository, path: str) -> list[MemoryCommit]:
    """Oldest first."""
    commits: list[MemoryCommit] = []
    while page := await memory.commits(path, after=commits[-1].id if commits else "", limit=_PAGE):
        commits += page
    return commits[::-1]


async def _texts_at(memory: Repository, paths: tuple[str, ...], commit_id: str) -> set[str] | None:
    """The texts of the block's lines in that commit, or None if it was not there."""
    for path in paths:
        try:
            body = (await memory.read_version(path, commit_id)).file.body
        except NotFound:
            continue
        return {Fact(path, line, "active").text for line in body.split("\n")}
    return None
