"""Reads what Aster is shown of a memory, in one call a repository. What has not changed is not resent."""

import time
from collections.abc import Collection, Sequence

from cachetools import LRUCache

from souveraine.core.agent_schedules import current_states
from souveraine.core.facts import BOOK_PATTERNS, book_of, notes_named_in
from souveraine.core.memory.agent_memory import AgentMemory
from souveraine.core.memory.repository import Repository
from souveraine.core.policy.authorizer import EffectivePolicy
from souveraine.core.prompt.sections.constitution import readable
from souveraine.core.schedule_set import ScheduleSet, build_schedule_set
from souveraine.domain import schedules
from souveraine.domain.blocks import BLOCK_PATTERNS
from souveraine.domain.facts.book import FactBook
from souveraine.v1.memfs_pb2 import File, Snapshot
from souveraine_consciousness.common.job import Job

_KEPT_BYTES = 4 << 20
_kept = LRUCache[tuple[object, ...], bytes](_KEPT_BYTES, lambda packed: 256 + len(packed))
"""Serialised snapshots. Memfs says each time whether one still holds, so none can be out of date."""


async def read_own(memory: AgentMemory) -> Sequence[File]:
    """Her blocks and ledgers."""
    patterns = [*BLOCK_PATTERNS, "ledger/*.md"]
    return (await _read(memory.subconscious, (), patterns, with_outline=False)).files


async def read_agents(job: Job, policy: EffectivePolicy) -> tuple[FactBook, ScheduleSet, str]:
    """The agent's facts, its schedules and its memory's outline."""
    backend, agent = job.backend, job.agent
    states = await backend.store.read_small(current_states, agent.id)
    memory, patterns = await backend.current_memory(agent), [*BOOK_PATTERNS, schedules.PATTERN]
    snapshot = await _read(memory, (), patterns, with_outline=True)
    if notes := notes_named_in(snapshot):
        snapshot = await _read(memory, notes, patterns, with_outline=True)
    timed = {file.path: file for file in snapshot.files if file.path.startswith(f"{schedules.FOLDER}/")}
    facts = Snapshot(files=[file for file in snapshot.files if file.path not in timed or file.path in notes])
    schedule_set = build_schedule_set(
        [*timed.values()], states, agent.config.timezone, backend.settings.schedules, time.time()
    )
    return book_of(facts, policy), schedule_set, readable(snapshot, policy).outline


async def _read(
    repository: Repository, paths: Collection[str], patterns: Sequence[str], *, with_outline: bool
) -> Snapshot:
    key = (repository.id.owner_id, repository.id.kind, bool(paths))
    known = Snapshot.FromString(_kept.get(key, b""))
    snapshot = await repository.read(
        sorted(paths), patterns, with_outline=with_outline, known_version=known.version
    )
    if snapshot.unchanged:
        return known
    if snapshot.ByteSize() < _KEPT_BYTES // 2:
        _kept[key] = snapshot.SerializeToString()
    return snapshot
