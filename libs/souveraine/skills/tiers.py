"""Finding an agent's skills."""

import asyncio
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from souveraine.skills.folders import skills_in
from souveraine.skills.skill import (
    FILE_NAMES,
    MAX_BYTES,
    MAX_PER_TIER,
    Skill,
    Tier,
    one_line,
    skill_from,
    too_large,
    too_many,
)
from souveraine.store.runs import ClientSkill
from souveraine.v1.memfs_pb2 import File

PATTERNS = tuple(f"skills/*/{name}" for name in FILE_NAMES)

_BUNDLED = Path(__file__).with_name("bundled")


async def find_skills(
    data_dir: Path, agent_id: str, memory: Iterable[File], client: Sequence[ClientSkill] = ()
) -> list[Skill]:
    """Lowest tier first, the broken and the replaced among them."""
    return [
        *await _on_disk(_BUNDLED, "bundled"),
        *await _on_disk(data_dir / "skills", "user"),
        *_in_memory(memory),
        *await _on_disk(data_dir / "workspaces" / agent_id / ".skills", "project"),
        *(Skill("client", one_line(s.location), one_line(s.name), one_line(s.description)) for s in client),
    ]


async def _on_disk(folder: Path, tier: Tier) -> list[Skill]:
    # Mostly there is no folder, and one look costs far less than the hop to a thread.
    if not os.access(folder, os.F_OK, follow_symlinks=False):
        return []
    return await asyncio.to_thread(skills_in, folder, tier)


def _in_memory(memory: Iterable[File]) -> list[Skill]:
    files = [file for file in memory if file.path.startswith("skills/")]
    return [
        *map(_from_file, files[:MAX_PER_TIER]),
        *[too_many("agent", "skills")] * (len(files) > MAX_PER_TIER),
    ]


def _from_file(file: File) -> Skill:
    if file.ByteSize() > MAX_BYTES:
        return too_large("agent", file.path)
    fields = json.loads(file.frontmatter.other or "{}") | {"description": file.frontmatter.description}
    return skill_from("agent", file.path, fields, file.body, file.problem)
