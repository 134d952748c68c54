"""Saves the facts from messages that are about to leave the context."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from souveraine.core.block_writes import block_room
from souveraine.domain.blocks import BLOCK_PATTERNS, locate_block
from souveraine.domain.text import estimate_tokens
from souveraine.store.agent.agents import get_agent
from souveraine.v1.memfs_pb2 import BlockRoom, Change, File, Frontmatter
from souveraine_consciousness.common import archive
from souveraine_consciousness.common.job import Job

FACTS_BLOCK = "system/facts.md"
_MAX_BLOCK_TOKENS = 2000


def new_lines(facts: Iterable[str], known: Iterable[File]) -> list[str]:
    """A list item for each fact that no line of the known files states already."""

    def bare(line: str) -> str:
        return line.strip("-*. \r").casefold()

    seen = {bare(line) for file in known for line in file.body.splitlines()} | {""}
    return list({bare(fact): f"- {fact}\n" for fact in facts if bare(fact) not in seen}.values())


def fitting(lines: Sequence[str], block: File, window: int, room: BlockRoom | None) -> int:
    """How many of the lines the block takes. It is in every prompt, so it stops at 1/16 of the window."""
    body, most = block.body + "\n", min(window // 16, _MAX_BLOCK_TOKENS)
    if room:
        most = min(most, estimate_tokens(block.body) + room.tokens)
    for count, line in enumerate(lines):
        body += line
        too_long = estimate_tokens(body) > most
        if block.protected or too_long or 0 < block.frontmatter.limit < len(body):
            return count
    return len(lines)


async def save_facts(job: Job, operation_id: str, facts: Sequence[str], window: int) -> None:
    """Only appends, so an edit that was made meanwhile stays."""
    overflow = f"archive/facts/{datetime.now(UTC):%Y-%m}.md"
    agent = await job.backend.store.read_small(get_agent, job.agent.id)
    files = (await job.backend.memory(agent).read([overflow], BLOCK_PATTERNS)).files
    lines = new_lines(facts, files)
    block = locate_block(FACTS_BLOCK, [file.path for file in files])
    taken = fitting(
        lines,
        next((file for file in files if file.path == block), File()),
        window,
        await block_room(job.backend, agent),
    )
    if taken and not await archive.is_allowed(job, Change(path=block)):
        taken = 0
    about = Frontmatter(description="Facts from earlier conversations")
    changes = [
        Change(path=path, append="".join(share), frontmatter=about)
        for path, share in ((block, lines[:taken]), (overflow, lines[taken:]))
        if share
    ]
    if changes:
        await archive.write(job, operation_id, "Save facts before compacting", *changes)
